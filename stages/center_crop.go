package stages

import (
	"fmt"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

type centerCrop struct {
	Width  int    `key:"width,required" range:"1 16384" doc:"The width."`
	Height int    `key:"height,required" range:"1 16384" doc:"The height."`
	Round  string `key:"round" enum:"even down" doc:"How an offset of half a pixel is rounded: to even as in torchvision, or down as in Hugging Face's processors."`
}

func (*centerCrop) meaning() string {
	return "Keeps the middle of the image."
}

func (s *centerCrop) crop(in plan.Image) *crop {
	round := math.RoundToEven
	if s.Round == "down" {
		round = math.Floor
	}
	offset := func(spare int) int { return int(round(float64(spare) / 2)) }
	return &crop{offset(in.Width - s.Width), offset(in.Height - s.Height), s.Width, s.Height}
}

func (*centerCrop) fuses(p *pass) bool { return p.canCrop() }

func (s *centerCrop) lower(p *pass) error {
	if (s.Width > p.Out.Width || s.Height > p.Out.Height) && !p.sizeIsMadeUp {
		return fmt.Errorf("%dx%d is larger than the image, which is %dx%d here; "+
			"make it smaller, resize first, or pad with letterbox", s.Width, s.Height, p.Out.Width, p.Out.Height)
	}
	return s.crop(p.Out).lower(p)
}

func (s *centerCrop) reference(in input, picture plan.Picture) plan.Picture {
	return s.crop(in.Image).reference(in, picture)
}
