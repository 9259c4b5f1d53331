package stages

import "math/rand/v2"

type randomFlip struct {
	Direction string  `key:"direction,bare" enum:"horizontal vertical" doc:"horizontal swaps left and right."`
	P         float64 `key:"p" range:"0 1" doc:"The probability."`
}

func (*randomFlip) meaning() string { return "Mirrors some of the samples. It records `flipped`." }

func (*randomFlip) fuses(p *pass) bool { return !p.closed }

//nolint:unparam // it is a random
func (s *randomFlip) draw(r *rand.Rand, _ *pass) (formulas []formula, drawn map[string]any, err error) {
	flipped := r.Float64() < s.P
	if flipped {
		formulas = []formula{&flip{s.Direction}}
	}
	return formulas, map[string]any{"flipped": flipped}, nil
}
