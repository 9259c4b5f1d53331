package stages

import (
	"cmp"
	"math"
	"math/rand/v2"
)

type randomAffine struct {
	Degrees   []float64 `key:"degrees" count:"1 2" range:"-36000 36000" doc:"The greatest angle either way, or [least, greatest]."`
	Translate []float64 `key:"translate" count:"1 2" range:"0 1" doc:"The greatest shift, as a share of the width and of the height. It is rounded to whole pixels."`
	Scale     []float64 `key:"scale" count:"2" range:"0.001 1000" doc:"[least, greatest]."`
	Shear     []float64 `key:"shear" count:"1 2 4" range:"-89 89" doc:"The greatest angle along x, or [least, greatest]. Two more values are the least and greatest along y."`
	warping
}

func (*randomAffine) meaning() string {
	return "`affine` with torchvision's `RandomAffine` ranges. It records `angle`, `translate`, `scale` and `shear`."
}

func (s *randomAffine) draw(r *rand.Rand, p *pass) ([]formula, map[string]any, error) {
	split := min(len(s.Shear), 2)
	degrees, degreesErr := readInterval("degrees", s.Degrees, 0)
	scale, scaleErr := readInterval("scale", s.Scale, 1)
	shearX, xErr := readInterval("shear", s.Shear[:split], 0)
	shearY, yErr := readInterval("shear", s.Shear[split:], 0)
	move := func(axis, side int) float64 {
		var most float64
		if s.Translate != nil {
			most = s.Translate[axis%len(s.Translate)] * float64(side)
		}
		return math.RoundToEven(interval{-most, most}.draw(r)) + 0
	}
	a := &affine{
		Angle: new(degrees.draw(r)), Translate: []float64{move(0, p.Out.Width), move(1, p.Out.Height)},
		Scale: new(scale.draw(r)), Shear: []float64{shearX.draw(r), shearY.draw(r)}, warping: s.warping,
	}
	drawn := map[string]any{"angle": *a.Angle, "translate": a.Translate, "scale": *a.Scale, "shear": a.Shear}
	return []formula{a}, drawn, cmp.Or(degreesErr, scaleErr, xErr, yErr)
}
