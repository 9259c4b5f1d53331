package stages

import (
	"errors"
	"fmt"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

type tile struct {
	Columns   int     `key:"columns" range:"1 256" doc:"How many tiles lie side by side."`
	Rows      int     `key:"rows" range:"1 256" doc:"How many lie below each other."`
	Width     int     `key:"width" range:"1 16384" doc:"Instead of columns and rows: a tile's width, or the image's if that is less."`
	Height    int     `key:"height" range:"1 16384" doc:"A tile's height, likewise."`
	Overlap   float64 `key:"overlap" range:"0 0.9" doc:"The least share of a tile that its neighbour shows too."`
	FullFrame bool    `key:"full_frame" doc:"Adds the whole image as a last row, named full, for objects larger than a tile."`
}

func (*tile) meaning() string {
	return "Makes a row of the batch from each tile of an even grid that covers the image. " +
		"They come in reading order, and are named `r0c0`, `r0c1` and so on."
}

func (*tile) fuses(p *pass) bool { return p.canCrop() }

// grid returns the size and the starts of the tiles along one side, given their count or their size.
func (s *tile) grid(side, count, size int) (int, []int) {
	stride := func(size int) int { return max(int(float64(size)*(1-s.Overlap)+1e-9), 1) }
	size = min(size, side)
	if count == 0 {
		count = (side-size+stride(size)-1)/stride(size) + 1
	} else {
		size = int(math.Ceil(float64(side) / (1 + float64(count-1)*(1-s.Overlap))))
		for size < side && size+(count-1)*stride(size) < side {
			size++
		}
	}
	starts := make([]int, count)
	for i := range starts {
		starts[i] = i * (side - size) / max(count-1, 1)
	}
	return size, starts
}

func (s *tile) split(in plan.Image) (tiles []region, err error) {
	if byCount := s.Columns > 0; (s.Rows > 0) != byCount || (s.Width > 0) == byCount || (s.Height > 0) == byCount {
		return nil, errors.New("give either columns and rows, or width and height")
	}
	width, lefts := s.grid(in.Width, s.Columns, s.Width)
	height, tops := s.grid(in.Height, s.Rows, s.Height)
	if len(lefts)*len(tops) > MaxRows {
		return nil, errTooManyRows
	}
	for row, y := range tops {
		for column, x := range lefts {
			tiles = append(tiles, region{fmt.Sprintf("r%dc%d", row, column), crop{x, y, width, height}, true})
		}
	}
	if s.FullFrame {
		tiles = append(tiles, region{"full", crop{Width: in.Width, Height: in.Height}, true})
	}
	return tiles, nil
}
