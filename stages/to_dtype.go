package stages

import (
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

type toDType struct {
	DType tensor.DType `key:"dtype,required,bare" enum:"uint8 float16 float32"`
	Scale bool         `key:"scale"`
}

// factor is torchvision's, which it applies in float32.
func (s *toDType) factor(from tensor.DType) float32 {
	switch {
	case !s.Scale || (from == tensor.Uint8) == (s.DType == tensor.Uint8):
		return 1
	case from == tensor.Uint8:
		return 1.0 / 255
	default:
		return 256 - 0.001
	}
}

func (s *toDType) fuses(p *pass) bool {
	if s.DType == tensor.Uint8 && p.Out.DType != tensor.Uint8 {
		// Truncation turns the least difference into a whole level, so it must read stored values.
		return !p.mapped && !p.resampled
	}
	return !p.sealed
}

func (s *toDType) lower(p *pass) error {
	from := p.Out.DType
	if from == s.DType {
		return nil
	}
	for c := range plan.Channels {
		p.mapChannel(c, float64(s.factor(from)), 0)
	}
	p.Out.DType, p.sealed = s.DType, s.DType.Size() < from.Size()
	return nil
}

func (s *toDType) reference(in plan.Image, picture plan.Picture) plan.Picture {
	factor := s.factor(in.DType)
	return mapValues(picture, func(_ int, value float64) float64 {
		return cast(float64(float32(value)*factor), s.DType)
	})
}
