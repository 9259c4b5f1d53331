package stages

import (
	"errors"
	"image"

	"github.com/streamd-io/streamd/internal/plan"
)

type resize struct {
	Width     int    `key:"width" range:"1 16384" doc:"The width of the result."`
	Height    int    `key:"height" range:"1 16384" doc:"The height of the result."`
	ShortSide int    `key:"short_side" range:"1 16384" doc:"Instead of width and height: the length of the short side. The long side keeps the aspect ratio, rounded down."`
	Filter    string `key:"filter" enum:"nearest bilinear bicubic area" doc:"nearest takes floor(x·in/out), bicubic has a=−0.75, and area averages what a pixel covers."`
	Antialias bool   `key:"antialias" doc:"Widens bilinear and bicubic (then a=−0.5) by the shrink factor, as torchvision and Pillow do."`
}

func (*resize) meaning() string {
	return "Resamples with half-pixel centres and repeated edges, as OpenCV's `resize` and PyTorch's `interpolate` do."
}

func (s *resize) size(in plan.Image) image.Point {
	if s.ShortSide == 0 {
		return image.Pt(s.Width, s.Height)
	}
	return image.Pt(in.Width, in.Height).Mul(s.ShortSide).Div(min(in.Width, in.Height))
}

func (s *resize) kernel() kernel { return newKernel(s.Filter, s.Antialias) }

func (s *resize) fuses(p *pass) bool { return p.canResample(s.kernel()) }

func (s *resize) lower(p *pass) error {
	byShortSide := s.ShortSide > 0
	if (s.Width > 0) == byShortSide || (s.Height > 0) == byShortSide {
		return errors.New("give either width and height, or short_side")
	}
	size := s.size(p.Out)
	p.resample(s.kernel(), image.Rectangle{Max: size}, size)
	p.sizeIsMadeUp = p.sizeIsMadeUp && byShortSide
	return nil
}

func (s *resize) reference(in input, picture plan.Picture) plan.Picture {
	return s.kernel().resize(in.Image, s.size(in.Image), picture)
}
