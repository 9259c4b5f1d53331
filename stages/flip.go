package stages

import "github.com/streamd-io/streamd/internal/plan"

const horizontal = "horizontal"

type flip struct {
	Direction string `key:"direction,required,bare" enum:"horizontal vertical" doc:"horizontal swaps left and right."`
}

func (*flip) meaning() string { return "Mirrors the image." }

func (*flip) fuses(p *pass) bool { return !p.closed }

func (s *flip) lower(p *pass) error {
	p.flip(s.Direction != horizontal)
	return nil
}

func (s *flip) reference(in input, picture plan.Picture) plan.Picture {
	if s.Direction == horizontal {
		return func(x, y int) pixel { return picture(in.Width-1-x, y) }
	}
	return func(x, y int) pixel { return picture(x, in.Height-1-y) }
}
