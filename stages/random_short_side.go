package stages

import (
	"errors"
	"image"
	"math/rand/v2"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
)

type randomShortSide struct {
	Range     []int  `key:"range" count:"2" range:"1 16384" doc:"[least, greatest] length of the short side, as in PyTorchVideo's RandomShortSideScale. Kinetics recipes have [256, 320]."`
	MinSize   []int  `key:"min_size" range:"1 16384" values:"a list of 1 to 16384" doc:"Instead of range: the lengths to choose among, as in torchvision."`
	MaxSize   int    `key:"max_size" range:"1 16384" doc:"Shrinks further if the long side would be longer than this, as in torchvision."`
	Filter    string `key:"filter" enum:"nearest bilinear bicubic area" doc:"As in resize."`
	Antialias bool   `key:"antialias" doc:"As in resize. PyTorchVideo and SlowFast have none."`
}

func (*randomShortSide) meaning() string {
	return "Resizes to a random short side and keeps the aspect ratio, as torchvision's `RandomShortestSize` does. It " +
		"rounds the sides down, and records the new `width` and `height`. Follow it with a crop, except in a dataset " +
		"that is `ragged` or has a `batch_size` of 1."
}

func (s *randomShortSide) fuses(p *pass) bool { return p.canResample(newKernel(s.Filter, s.Antialias)) }

func (s *randomShortSide) validate() error {
	switch {
	case (s.Range != nil) == (len(s.MinSize) > 0):
		return errors.New("give either range, such as [256, 320], or min_size with a list of lengths")
	case len(s.MinSize) == 1 && s.MaxSize > 0: // the two libraries read these names differently
		return errors.New("max_size limits the long side, and one min_size leaves nothing to draw; " +
			"for a short side between two lengths write range: [least, greatest]")
	case s.Range == nil:
		return nil
	}
	_, err := readInterval("range", []float64{float64(s.Range[0]), float64(s.Range[1])}, 0)
	return err
}

// limits returns the least and the greatest short side that it can draw.
func (s *randomShortSide) limits() (least, greatest int) {
	if s.Range != nil {
		return s.Range[0], s.Range[1]
	}
	return slices.Min(s.MinSize), slices.Max(s.MinSize)
}

func (s *randomShortSide) canDraw(short int) bool {
	return s.Range != nil || slices.Contains(s.MinSize, short)
}

func (s *randomShortSide) varies() bool {
	least, greatest := s.limits()
	return least < greatest
}

// only returns a copy that always draws one length.
func (s randomShortSide) only(short int) *randomShortSide {
	s.Range, s.MinSize = []int{short, short}, nil
	return &s
}

func (s *randomShortSide) size(in plan.Image, short int) image.Point {
	sides := image.Pt(in.Width, in.Height)
	size := sides.Mul(short).Div(min(in.Width, in.Height))
	if s.MaxSize > 0 && max(size.X, size.Y) >= s.MaxSize {
		size = sides.Mul(s.MaxSize).Div(max(in.Width, in.Height))
	}
	return image.Pt(max(size.X, 1), max(size.Y, 1))
}

func (s *randomShortSide) draw(r *rand.Rand, p *pass) ([]formula, map[string]any, error) {
	if err := s.validate(); err != nil {
		return nil, nil, err
	}
	var short int
	if s.Range != nil {
		short = s.Range[0] + r.IntN(s.Range[1]-s.Range[0]+1)
	} else {
		short = s.MinSize[r.IntN(len(s.MinSize))]
	}
	size := s.size(p.Out, short)
	scaled := &drawnResize{resize{Width: size.X, Height: size.Y, Filter: s.Filter, Antialias: s.Antialias}, s.varies()}
	return []formula{scaled}, map[string]any{"width": size.X, "height": size.Y}, nil
}

// drawnResize is a resize whose size a trial may not rely on.
type drawnResize struct {
	resize
	varies bool
}

func (s *drawnResize) lower(p *pass) error {
	isMadeUp := p.sizeIsMadeUp || p.trial && s.varies
	err := s.resize.lower(p)
	p.sizeIsMadeUp = isMadeUp
	return err
}
