package stages

import (
	"fmt"
	"image"

	"github.com/streamd-io/streamd/internal/plan"
)

type crop struct {
	X      int `key:"x" range:"0 16383" doc:"The left edge."`
	Y      int `key:"y" range:"0 16383" doc:"The top edge."`
	Width  int `key:"width,required" range:"1 16384" doc:"The width."`
	Height int `key:"height,required" range:"1 16384" doc:"The height."`
}

func (*crop) meaning() string { return "Keeps a rectangle, which must lie inside the image." }

func (*crop) fuses(p *pass) bool { return p.canCrop() }

func (s *crop) lower(p *pass) error {
	if (s.X+s.Width > p.Out.Width || s.Y+s.Height > p.Out.Height) && !p.sizeIsMadeUp {
		return fmt.Errorf("%dx%d at (%d, %d) reaches outside the image, which is %dx%d here; "+
			"move it, make it smaller, or resize first", s.Width, s.Height, s.X, s.Y, p.Out.Width, p.Out.Height)
	}
	p.crop(image.Rect(s.X, s.Y, s.X+s.Width, s.Y+s.Height))
	p.sizeIsMadeUp = false
	return nil
}

func (s *crop) reference(_ input, picture plan.Picture) plan.Picture {
	return func(x, y int) pixel { return picture(s.X+x, s.Y+y) }
}
