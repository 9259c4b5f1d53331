package stages

import (
	"fmt"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

type toDType struct {
	DType tensor.DType `key:"dtype,required,bare" enum:"uint8 int8 uint16 int16 int32 int64 float16 bfloat16 float32 float64" doc:"The type of the result."`
	Scale bool         `key:"scale" doc:"Maps an integer type's 0 to max onto a float's 0 to 1, or onto another integer type's by shifting, as torchvision does."`
}

func (*toDType) meaning() string {
	return "Casts each value. A cast to integers truncates, and values out of range saturate."
}

// factor is torchvision's, which it applies in float32 unless the float is a float64.
func (s *toDType) factor(from tensor.DType) (factor float64, single bool) {
	have, want := plan.ValueBits(from), plan.ValueBits(s.DType)
	switch {
	case !s.Scale || have == 0 && want == 0:
		return 1, false
	case have == 0:
		factor = math.Ldexp(1, want) - 0.001
	case want == 0:
		factor = 1 / (math.Ldexp(1, have) - 1)
	default:
		return math.Ldexp(1, want-have), false
	}
	if from == tensor.Float64 || s.DType == tensor.Float64 {
		return factor, false
	}
	return float64(float32(factor)), true
}

// shifts reports whether the cast is a shift, which rounds down and not towards 0.
func (s *toDType) shifts(from tensor.DType) bool {
	return s.Scale && !plan.IsFloat(from) && !plan.IsFloat(s.DType)
}

func (s *toDType) fuses(p *pass) bool {
	if plan.IsFloat(p.Out.DType) && !plan.IsFloat(s.DType) {
		// Truncation turns the least difference into a whole level, so it must read stored values.
		return p.canWarp()
	}
	return !p.sealed || p.Out.DType == s.DType
}

func (s *toDType) lower(p *pass) error {
	from := p.Out.DType
	tooCoarse := from == tensor.Float32 && s.DType == tensor.Int32 ||
		(from == tensor.Float32 || from == tensor.Float64) && s.DType == tensor.Int64
	if s.Scale && tooCoarse {
		return fmt.Errorf("%s is too coarse to be scaled to %s; choose a smaller integer type, or leave scale out",
			from, s.DType)
	}
	if from == s.DType {
		return nil
	}
	factor, _ := s.factor(from)
	for c := range plan.Channels {
		p.mapChannel(c, factor, 0)
	}
	low, high := plan.Limits(from)
	_, room := plan.Limits(s.DType)
	p.Floor = s.shifts(from) && factor < 1 && low < 0
	p.Doubles = p.Doubles || p.Floor || s.DType == tensor.Float64
	p.Out.DType, p.sealed = s.DType, !plan.IsFloat(s.DType) || high*factor > room
	return nil
}

func (s *toDType) reference(in input, picture plan.Picture) plan.Picture {
	factor, single := s.factor(in.DType)
	shifts := s.shifts(in.DType)
	return mapValues(picture, func(_ int, value float64) float64 {
		switch {
		case single:
			value = float64(float32(value) * float32(factor))
		case shifts:
			value = math.Floor(value * factor)
		default:
			value *= factor
		}
		return plan.Cast(value, s.DType)
	})
}
