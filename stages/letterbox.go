package stages

import (
	"image"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

type letterbox struct {
	Width   int     `key:"width,required" range:"1 16384" doc:"The width of the result."`
	Height  int     `key:"height,required" range:"1 16384" doc:"The height of the result."`
	Fill    float64 `key:"fill" range:"-65535 65535" doc:"The value of the padding, in the image's own units."`
	Center  bool    `key:"center" doc:"Pads both sides evenly. Otherwise all padding is on the right and below."`
	ScaleUp bool    `key:"scale_up" doc:"Enlarges a smaller image."`
	Stride  *int    `key:"stride" range:"1 16384" doc:"Takes the padding modulo this, as Ultralytics' predict does with 32. So 1080p becomes 640×384, and not 640×640."`
}

func (*letterbox) meaning() string {
	return "Fits the image into a rectangle without changing its aspect ratio, and pads the rest, by Ultralytics' rule. " +
		"The filter is bilinear."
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

// The fill goes through the pass's arithmetic, so there may be none yet.
func (*letterbox) fuses(p *pass) bool { return !p.mapped && p.canResample(bilinearKernel) }

func (s *letterbox) lower(p *pass) (err error) {
	content, size := s.place(p.Out)
	if content.Size() != size {
		p.beforePadding()
	}
	p.resample(bilinearKernel, content, size)
	p.padded, p.sizeIsMadeUp = true, p.sizeIsMadeUp && s.Stride != nil
	if spread := math.Abs(p.white - p.black); math.Abs(s.Fill-p.black) > 4*spread {
		p.advise("letterbox pads with %g, where the image runs from %.3g to %.3g; put it before to_dtype, or set fill",
			s.Fill, p.black, p.white)
	}
	p.Fill, err = fillValue(s.Fill, p.Out.DType)
	return err
}

func (s *letterbox) reference(in input, picture plan.Picture) plan.Picture {
	content, _ := s.place(in.Image)
	resized, fill := bilinearKernel.resize(in.Image, content.Size(), picture), plan.Cast(s.Fill, in.DType)
	return func(x, y int) pixel {
		if !image.Pt(x, y).In(content) {
			return pixel{fill, fill, fill}
		}
		return resized(x-content.Min.X, y-content.Min.Y)
	}
}
