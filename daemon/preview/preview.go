// Package preview draws a snapshot as the picture that a model sees. It is not for other programs.
package preview

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// Draw lays a snapshot's rows, and the frames of its clips, out in a grid, with its results on each.
// It is shrunk to fit a width.
func Draw(snapshot *client.Message, width int) (*image.RGBA, error) {
	all, err := picturesOf(snapshot)
	if err != nil {
		return nil, err
	}
	count := len(snapshot.Samples) * all.frames
	columns := int(math.Ceil(math.Sqrt(float64(count))))
	scale := min(float64(width)/float64(columns*all.Width), 1)
	size := image.Pt(max(int(float64(all.Width)*scale+1e-6), 1), max(int(float64(all.Height)*scale+1e-6), 1))
	sheet := image.NewRGBA(image.Rect(0, 0, columns*size.X, (count+columns-1)/columns*size.Y))
	shown := resultsOf(snapshot)
	for i := range count {
		row, frame := i/all.frames, i%all.frames
		corner := image.Pt(i%columns*size.X, i/columns*size.Y)
		cell := sheet.SubImage(image.Rectangle{Max: size}.Add(corner)).(*image.RGBA)
		all.paint(cell, row, frame)
		c := newCanvas(cell, snapshot.Samples[row].ToSource, scale)
		shown.draw(c)
		if frame == 0 {
			shown.caption(c, row)
		}
	}
	return sheet, nil
}

// pictures are those in a snapshot's image.
type pictures struct {
	plan.Image
	frames    int // in each row
	layout    string
	data      []byte
	levels    []float64
	blueFirst bool
}

func picturesOf(snapshot *client.Message) (*pictures, error) {
	t, layout := snapshot.Image(), snapshot.Layout
	levels, _ := tensor.Values[float64](snapshot.Tensors["levels"])
	isKnown := slices.Contains([]string{"nchw", "nhwc", "ncthw", "nthwc", "ntchw"}, layout) && len(t.Shape) == len(layout)
	if !isKnown || len(t.Data) == 0 || t.Shape[0] != len(snapshot.Samples) || len(levels) != 2*plan.Channels {
		return nil, errors.New("the reply is no snapshot")
	}
	extent := func(axis string) int {
		if at := strings.Index(layout, axis); at >= 0 {
			return t.Shape[at]
		}
		return 1
	}
	p := &pictures{frames: extent("t"), layout: layout, data: t.Data, levels: levels, blueFirst: snapshot.Color == "bgr"}
	p.Image = plan.Image{Width: extent("w"), Height: extent("h"), Channels: extent("c"), DType: t.DType}
	p.Planar = !strings.HasSuffix(layout, "c")
	if p.Channels != 1 && p.Channels != plan.Channels {
		return nil, fmt.Errorf("a picture cannot have %d channels", p.Channels)
	}
	return p, nil
}

func (p *pictures) planes(row, frame int) [3]tensor.Plane {
	clip := p.data[row*p.frames*p.Bytes():]
	if p.layout != "ncthw" {
		return p.Planes(clip[frame*p.Bytes():])
	}
	planes, size := p.Planes(clip), p.Bytes()/p.Channels
	for c := range planes { // all frames of one channel come before the next channel
		planes[c].Data = clip[(c%p.Channels*p.frames+frame)*size:][:size]
	}
	return planes
}

// paint undoes the scaling that the levels tell of.
func (p *pictures) paint(cell *image.RGBA, row, frame int) {
	source, planes := p.Source(), p.planes(row, frame)
	picture := source.Picture(&planes)
	width, height := cell.Rect.Dx(), cell.Rect.Dy()
	for y := range height {
		for x := range width {
			var shown [plan.Channels]uint8
			for c, value := range picture((2*x+1)*p.Width/(2*width), (2*y+1)*p.Height/(2*height)) {
				black, white := p.levels[c%p.Channels], p.levels[plan.Channels+c%p.Channels]
				shown[c] = uint8(min(max(255*(value-black)/(white-black)+0.5, 0), 255))
			}
			if p.blueFirst {
				shown[0], shown[2] = shown[2], shown[0]
			}
			cell.SetRGBA(cell.Rect.Min.X+x, cell.Rect.Min.Y+y, color.RGBA{shown[0], shown[1], shown[2], 255})
		}
	}
}
