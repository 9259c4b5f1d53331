package stages

import "github.com/streamd-io/streamd/internal/plan"

type layout struct {
	Layout string `key:"layout,required,bare" enum:"nchw nhwc"`
}

func (*layout) fuses(*pass) bool { return true }

func (s *layout) lower(p *pass) error {
	p.Out.Planar = s.Layout == "nchw"
	return nil
}

// reference has nothing to do, because a picture is addressed by pixel. plan.Image.Store orders the values.
func (*layout) reference(_ plan.Image, picture plan.Picture) plan.Picture { return picture }
