package stages

import (
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
)

type layout struct {
	Layout string `key:"layout,required,bare" enum:"nchw nhwc ncthw nthwc ntchw" doc:"The order of the axes, where t is time. For clips, nchw means ncthw and nhwc means nthwc. For single frames, t is ignored."`
}

func (*layout) meaning() string { return "Puts the channels first or last. Without it they are last." }

func (*layout) fuses(*pass) bool { return true }

func (s *layout) lower(p *pass) error { //nolint:unparam // it is a formula
	p.Out.Planar, p.timeFirst = !strings.HasSuffix(s.Layout, "c"), s.Layout == "ntchw"
	return nil
}

// reference has nothing to do, because a picture is addressed by pixel. plan.Image.Store orders the values.
func (*layout) reference(_ input, picture plan.Picture) plan.Picture { return picture }
