package stages

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const (
	brightness = "brightness"
	contrast   = "contrast"
	saturation = "saturation"
	hue        = "hue"
)

type colorJitter struct {
	Brightness []float64 `key:"brightness" count:"1 2" range:"0 100" doc:"How far the factor may be from 1, or [least, greatest]."`
	Contrast   []float64 `key:"contrast" count:"1 2" range:"0 100" doc:"As brightness. It needs the image's mean, so the image is read twice."`
	Saturation []float64 `key:"saturation" count:"1 2" range:"0 100" doc:"As brightness."`
	Hue        []float64 `key:"hue" count:"1 2" range:"-0.5 0.5" doc:"The greatest share of a full turn either way, or [least, greatest]."`
}

func (*colorJitter) meaning() string {
	return "Changes colours as torchvision's `ColorJitter` does, on uint8 or on floats from 0 to 1. " +
		"It records each factor, and their random `order`."
}

// A mean is of the whole content, and is not worth resampling that twice.
func (s *colorJitter) fuses(p *pass) bool {
	return !p.sealed && (s.Contrast == nil || !p.resampled && p.Warp == nil && !p.measures)
}

func (s *colorJitter) draw(r *rand.Rand, _ *pass) ([]formula, map[string]any, error) {
	j, drawn, order := &jitter{}, map[string]any{}, []string{}
	names := []string{brightness, contrast, saturation, hue}
	for i, values := range [][]float64{s.Brightness, s.Contrast, s.Saturation, s.Hue} {
		neutral, least := 1.0, 0.0
		if names[i] == hue {
			neutral, least = 0, -1
		}
		span, err := readInterval(names[i], values, neutral)
		if err != nil {
			return nil, nil, err
		}
		if span != (interval{neutral, neutral}) {
			factor := float32(interval{max(span.low, least), span.high}.draw(r))
			j.changes = append(j.changes, change{names[i], factor})
			drawn[names[i]] = factor
		}
	}
	r.Shuffle(len(j.changes), func(a, b int) { j.changes[a], j.changes[b] = j.changes[b], j.changes[a] })
	for _, c := range j.changes {
		order = append(order, c.name)
	}
	drawn["order"] = order
	return []formula{j}, drawn, nil
}

// jitter is what color_jitter does to one sample. torchvision truncates uint8 after each change, which
// would magnify any difference in rounding, so the reference and the kernels do the same float32 operations.
type jitter struct{ changes []change }

type change struct {
	name   string
	factor float32
}

// backToBytes is to_dtype's factor.
const backToBytes = 256 - 0.001

func (j *jitter) check(p *pass) error {
	switch {
	case !isVisible(p.color):
		return fmt.Errorf("the image is %s here; put it before convert_color", p.color)
	case p.Out.DType == tensor.Uint8:
		return nil
	case !plan.IsFloat(p.Out.DType) || math.Abs(p.black) > 0.01 || math.Abs(p.white-1) > 0.01:
		return errors.New("it needs uint8, or floats from 0 to 1; put it before to_dtype and normalize")
	default:
		return nil
	}
}

// blend returns the op for a change, and for hue the one that truncates.
func (c change) blend(dtype tensor.DType) plan.Op {
	op := plan.Op{Kind: plan.BlendWithBlack, Factor: c.factor, Top: 1}
	if dtype == tensor.Uint8 {
		op.Top, op.Whole = 255, true
	}
	switch c.name {
	case contrast:
		op.Kind = plan.BlendWithMean
	case saturation:
		op.Kind = plan.BlendWithGray
	case hue:
		op.Factor = backToBytes
	}
	return op
}

// on leaves out what has no meaning in grey.
func (j *jitter) on(color string) []change {
	isMeaningless := func(c change) bool { return color == gray && (c.name == saturation || c.name == hue) }
	return slices.DeleteFunc(slices.Clone(j.changes), isMeaningless)
}

func (j *jitter) lower(p *pass) error {
	if err := j.check(p); err != nil {
		return err
	}
	if p.color == bgr {
		p.swapChannels()
		defer p.swapChannels()
	}
	for _, c := range j.on(p.color) {
		op := c.blend(p.Out.DType)
		if c.name == hue {
			if op.Whole {
				p.mix(diagonal(1./255, 1./255, 1./255), pixel{})
			}
			p.addOp(plan.Op{Kind: plan.ToHSV})
			p.mix(diagonal(1, 1, 1), pixel{float64(c.factor)})
			p.addOp(plan.Op{Kind: plan.FromHSV})
		}
		if c.name != hue || op.Whole {
			p.addOp(op)
		}
		p.measures = p.measures || c.name == contrast
	}
	return nil
}

type singles = [plan.Channels]float32

func fused(a, b, c float32) float32 { return float32(math.FMA(float64(a), float64(b), float64(c))) }

func truncate(op plan.Op, value float32) float32 {
	if op.Whole {
		return float32(math.Floor(float64(value)))
	}
	return value
}

func grayOf(op plan.Op, v singles) float32 {
	w := plan.GrayWeights
	return truncate(op, fused(v[2], float32(w[2]), fused(v[1], float32(w[1]), v[0]*float32(w[0]))))
}

func (c change) apply(op plan.Op, v singles, mean float32) singles {
	var other float32
	switch c.name {
	case contrast:
		other = mean
	case saturation:
		other = grayOf(op, v)
	case hue:
		unit := 1 / op.Top
		h, s, value := toHSV(float32(v[0]*unit), float32(v[1]*unit), float32(v[2]*unit))
		v[0], v[1], v[2] = fromHSV(h+c.factor, s, value)
		if !op.Whole {
			return v
		}
	}
	for i := range v {
		v[i] = truncate(op, min(max(fused(other, 1-op.Factor, v[i]*op.Factor), 0), op.Top))
	}
	return v
}

func (j *jitter) reference(in input, picture plan.Picture) plan.Picture {
	order := func(v pixel) pixel {
		if in.color == bgr {
			v[0], v[2] = v[2], v[0]
		}
		return v
	}
	current := func(x, y int) singles {
		v := order(picture(x, y))
		return singles{float32(v[0]), float32(v[1]), float32(v[2])}
	}
	for _, c := range j.on(in.color) {
		before, op, sum := current, c.blend(in.DType), 0.0
		for i := 0; c.name == contrast && i < in.Width*in.Height; i++ {
			sum += float64(grayOf(op, before(i%in.Width, i/in.Width)))
		}
		mean := float32(sum / float64(in.Width*in.Height))
		current = func(x, y int) singles { return c.apply(op, before(x, y), mean) }
	}
	return func(x, y int) pixel {
		v := current(x, y)
		return round(order(pixel{float64(v[0]), float64(v[1]), float64(v[2])}), in.DType)
	}
}
