package stages

import (
	"errors"
	"fmt"
	"image"
	"math/rand/v2"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
)

type randomCrop struct {
	Width       int     `key:"width,required" range:"1 16384" doc:"The width."`
	Height      int     `key:"height,required" range:"1 16384" doc:"The height."`
	Padding     []int   `key:"padding" count:"1 2 4" range:"0 16383" doc:"Added first: on all sides, as [left and right, top and bottom], or as [left, top, right, bottom]."`
	PadIfNeeded bool    `key:"pad_if_needed" doc:"If the image is smaller than the crop, pads both ends of that side by the difference."`
	Fill        float64 `key:"fill" range:"-65535 65535" doc:"The value of the padding, in the image's own units."`
}

func (*randomCrop) meaning() string {
	return "Crops at a random place, as torchvision's `RandomCrop` does with constant padding. It records the crop's " +
		"`x`, `y`, `width` and `height`. `x` and `y` are negative if the crop starts in the padding."
}

func (s *randomCrop) mayPad() bool {
	return s.PadIfNeeded || slices.ContainsFunc(s.Padding, func(side int) bool { return side > 0 })
}

// The fill goes through the pass's arithmetic, so there may be none yet.
func (s *randomCrop) fuses(p *pass) bool { return p.canCrop() && (!s.mayPad() || !p.mapped) }

func (s *randomCrop) padding() (left, top, right, bottom int) {
	if s.Padding == nil {
		return 0, 0, 0, 0
	}
	side := func(i int) int { return s.Padding[i%len(s.Padding)] }
	return side(0), side(1), side(2), side(3)
}

// starts returns the first and the last place where a crop can start along a side that has such padding.
func (s *randomCrop) starts(side, crop, before, after int) (first, last int) {
	first, last = -before, side+after-crop
	if s.PadIfNeeded && last < first {
		return last, first
	}
	return first, last
}

func (s *randomCrop) draw(r *rand.Rand, p *pass) ([]formula, map[string]any, error) {
	left, top, right, bottom := s.padding()
	if max(left, right) >= s.Width || max(top, bottom) >= s.Height {
		return nil, nil, errors.New("padding must be less than the crop's size, or a crop could show nothing else")
	}
	firstX, lastX := s.starts(p.Out.Width, s.Width, left, right)
	firstY, lastY := s.starts(p.Out.Height, s.Height, top, bottom)
	if (lastX < firstX || lastY < firstY) && !p.sizeIsMadeUp {
		return nil, nil, fmt.Errorf("%dx%d is larger than the image, which is %dx%d here; "+
			"make it smaller, resize first, or set pad_if_needed", s.Width, s.Height, p.Out.Width, p.Out.Height)
	}
	between := func(first, last int) int { return first + r.IntN(max(last-first, 0)+1) }
	part := crop{between(firstX, lastX), between(firstY, lastY), s.Width, s.Height}
	drawn := map[string]any{"x": part.X, "y": part.Y, "width": part.Width, "height": part.Height}
	if s.mayPad() {
		return []formula{&paddedCrop{part, s.Fill}}, drawn, nil
	}
	return []formula{&part}, drawn, nil
}

// paddedCrop is a crop that may reach outside the image.
type paddedCrop struct {
	crop
	fill float64
}

func (s *paddedCrop) lower(p *pass) (err error) {
	p.pad(image.Rect(s.X, s.Y, s.X+s.Width, s.Y+s.Height))
	p.sizeIsMadeUp = false
	p.Fill, err = fillValue(s.fill, p.Out.DType)
	return err
}

func (s *paddedCrop) reference(in input, picture plan.Picture) plan.Picture {
	fill := plan.Cast(s.fill, in.DType)
	return s.crop.reference(in, func(x, y int) pixel {
		if x < 0 || y < 0 || x >= in.Width || y >= in.Height {
			return pixel{fill, fill, fill}
		}
		return picture(x, y)
	})
}
