package stages

import "math"

// These are TensorFlow's formulas. The conversions keep a processor from fusing, so that in float32 they
// give the kernels' very bits.

func toHSV[T float32 | float64](r, g, b T) (h, s, v T) {
	v = max(r, g, b)
	spread := v - min(r, g, b)
	if v > 0 {
		s = spread / v
	}
	switch sixth := 6 * spread; {
	case spread == 0:
	case r == v:
		h = (g - b) / sixth
	case g == v:
		h = (b-r)/sixth + 1./3
	default:
		h = (r-g)/sixth + 2./3
	}
	if h < 0 {
		h++
	}
	return h, s, v
}

//nolint:unconvert // see above
func fromHSV[T float32 | float64](h, s, v T) (r, g, b T) {
	sector := T(6 * (h - T(math.Floor(float64(h)))))
	distance := func(from T) T { return max(sector-from, from-sector) }
	channel := func(share T) T { return (1 - s + T(s*min(max(share, 0), 1))) * v }
	return channel(distance(3) - 1), channel(2 - distance(2)), channel(2 - distance(4))
}
