package stages

import (
	"fmt"
	"image"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

type letterbox struct {
	Width   int     `key:"width,required" range:"1 16384"`
	Height  int     `key:"height,required" range:"1 16384"`
	Fill    float64 `key:"fill" range:"-65504 65504"`
	Center  bool    `key:"center"`
	ScaleUp bool    `key:"scale_up"`
	Stride  *int    `key:"stride" range:"1 16384"`
}

// place follows Ultralytics, rounding included.
func (s *letterbox) place(in plan.Image) (content image.Rectangle, size image.Point) {
	ratio := min(float64(s.Width)/float64(in.Width), float64(s.Height)/float64(in.Height))
	if !s.ScaleUp {
		ratio = min(ratio, 1)
	}
	scaled := func(side int) int { return max(int(math.RoundToEven(float64(side)*ratio)), 1) }
	content = image.Rect(0, 0, scaled(in.Width), scaled(in.Height))
	spare := image.Pt(s.Width, s.Height).Sub(content.Max)
	if s.Stride != nil {
		spare = image.Pt(spare.X%*s.Stride, spare.Y%*s.Stride)
	}
	size = content.Max.Add(spare)
	if s.Center {
		content = content.Add(spare.Div(2))
	}
	return content, size
}

func (*letterbox) fuses(p *pass) bool { return p.canResample() }

func (s *letterbox) lower(p *pass) error {
	if p.Out.DType == tensor.Uint8 && cast(s.Fill, tensor.Uint8) != s.Fill {
		return fmt.Errorf("the image is uint8 here, so fill must be a whole number from 0 to 255, not %g", s.Fill)
	}
	p.resample(s.place(p.Out))
	p.Fill = float32(cast(s.Fill, p.Out.DType))
	return nil
}

func (s *letterbox) reference(in plan.Image, picture plan.Picture) plan.Picture {
	content, _ := s.place(in)
	resized, fill := bilinear(in, content.Size(), picture), cast(s.Fill, in.DType)
	return func(x, y int) [plan.Channels]float64 {
		if !image.Pt(x, y).In(content) {
			return [...]float64{fill, fill, fill}
		}
		return resized(x-content.Min.X, y-content.Min.Y)
	}
}
