package stages

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

type randomGrayscale struct {
	P float64 `key:"p,bare" range:"0 1" doc:"The probability."`
}

func (*randomGrayscale) meaning() string {
	return "Turns some of the samples grey and keeps their channels, as torchvision's `RandomGrayscale`, " +
		"which rounds uint8 down. It records `gray`."
}

func (*randomGrayscale) fuses(p *pass) bool { return !p.sealed }

func (s *randomGrayscale) draw(r *rand.Rand, p *pass) ([]formula, map[string]any, error) {
	dtype := p.Out.DType
	switch {
	case !isVisible(p.color):
		return nil, nil, fmt.Errorf("the image is %s here; put it before convert_color", p.color)
	case dtype != tensor.Uint8 && !plan.IsFloat(dtype):
		return nil, nil, fmt.Errorf("it needs uint8 or floats, and the image is %s here; put it before to_dtype", dtype)
	}
	p.expectOps() // whatever is drawn, so that later stages fuse alike
	isGray := r.Float64() < s.P
	drawn := map[string]any{"gray": isGray}
	switch {
	case !isGray || p.color == gray:
		return nil, drawn, nil
	case dtype == tensor.Uint8:
		return []formula{&jitter{[]change{{saturation, 0}}}}, drawn, nil
	default:
		return []formula{grayFloats{}}, drawn, nil
	}
}

// grayFloats gives every channel the grey. Unlike a jitter it does not clamp, so it may follow normalize.
type grayFloats struct{}

func (grayFloats) matrix(color string) matrix {
	weights := plan.GrayWeights
	if color == bgr {
		slices.Reverse(weights[:])
	}
	return matrix{weights, weights, weights}
}

func (g grayFloats) lower(p *pass) error { //nolint:unparam // it is a formula
	p.mix(g.matrix(p.color), pixel{})
	return nil
}

func (g grayFloats) reference(in input, picture plan.Picture) plan.Picture {
	m := g.matrix(in.color)
	return func(x, y int) pixel { return round(m.times(picture(x, y)), in.DType) }
}
