package stages

import (
	"errors"
	"image"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

type resize struct {
	Width     int    `key:"width" range:"1 16384"`
	Height    int    `key:"height" range:"1 16384"`
	ShortSide int    `key:"short_side" range:"1 16384"`
	Filter    string `key:"filter" enum:"bilinear"`
	Antialias bool   `key:"antialias"`
}

func (s *resize) size(in plan.Image) image.Point {
	if s.ShortSide == 0 {
		return image.Pt(s.Width, s.Height)
	}
	return image.Pt(in.Width, in.Height).Mul(s.ShortSide).Div(min(in.Width, in.Height))
}

func (*resize) fuses(p *pass) bool { return p.canResample() }

func (s *resize) lower(p *pass) error {
	if byShortSide := s.ShortSide > 0; (s.Width > 0) == byShortSide || (s.Height > 0) == byShortSide {
		return errors.New("give either width and height, or short_side")
	}
	if s.Antialias {
		return errors.New("this version has no antialiased resizing; remove antialias")
	}
	size := s.size(p.Out)
	p.resample(image.Rectangle{Max: size}, size)
	return nil
}

func (s *resize) reference(in plan.Image, picture plan.Picture) plan.Picture {
	return bilinear(in, s.size(in), picture)
}

func bilinear(in plan.Image, size image.Point, picture plan.Picture) plan.Picture {
	neighbours := func(i, from, to int) (first, second int, weight float64) {
		centre := (float64(i)+0.5)*float64(from)/float64(to) - 0.5
		below := math.Floor(centre)
		return max(int(below), 0), min(int(below)+1, from-1), centre - below
	}
	return func(x, y int) (pixel [plan.Channels]float64) {
		left, right, wx := neighbours(x, in.Width, size.X)
		top, bottom, wy := neighbours(y, in.Height, size.Y)
		a, b, c, d := picture(left, top), picture(right, top), picture(left, bottom), picture(right, bottom)
		for i := range pixel {
			pixel[i] = round((a[i]*(1-wx)+b[i]*wx)*(1-wy)+(c[i]*(1-wx)+d[i]*wx)*wy, in.DType)
		}
		return pixel
	}
}
