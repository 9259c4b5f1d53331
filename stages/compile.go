package stages

import (
	"fmt"
	"image"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const (
	maxTensorBytes = 1 << 30
	maxGain        = 1e12
)

// pass is a plan.Pass under construction.
type pass struct {
	plan.Pass
	whole         *plan.Plan
	scale, offset [plan.Channels]float64
	resampled     bool
	mapped        bool // its values have been scaled or cast
	sealed        bool // its last cast can clamp or truncate, so no arithmetic may follow
}

type stageError struct {
	step  step
	cause error
}

func (e *stageError) Error() string { return e.step.name + ": " + e.cause.Error() }

// Passes returns how many passes every plan of the pipeline has.
func (p *Pipeline) Passes(fuse bool) int {
	bound, _ := p.Bind(smallestFrame, fuse) // Parse has shown that this works
	return len(bound.Passes)
}

// smallestFrame is refused only by pipelines that are wrong whatever the frame.
var smallestFrame = tensor.Format{Width: 1, Height: 1, Depth: 8}

// Bind compiles the pipeline for frames of one format. Without fuse, each stage is a pass of its own.
func (p *Pipeline) Bind(format tensor.Format, fuse bool) (*plan.Plan, error) {
	whole := &plan.Plan{Format: format, ToSource: [6]float64{1, 0, 0, 0, 1, 0}}
	current := newPass(whole, plan.FrameSource(format))
	for i, step := range p.steps {
		if i > 0 && (!fuse || !step.fuses(current)) {
			current.finish()
			next := newPass(whole, current.Out.Source())
			next.Out = current.Out
			current = next
		}
		if err := current.add(step); err != nil {
			return nil, &stageError{step, err}
		}
	}
	current.finish()
	return whole, nil
}

func newPass(whole *plan.Plan, in plan.Source) *pass {
	width, height := in.Upright()
	return &pass{
		Pass: plan.Pass{
			In:        in,
			Content:   image.Rect(0, 0, width, height),
			Out:       plan.Image{Width: width, Height: height, DType: tensor.Uint8},
			Reference: in.Picture,
		},
		whole: whole,
		scale: [plan.Channels]float64{1, 1, 1},
	}
}

func (p *pass) add(step step) error {
	in, before := p.Out, p.Reference
	if err := step.lower(p); err != nil {
		return err
	}
	if max(p.Out.Width, p.Out.Height) > tensor.MaxSide || p.Out.Bytes() > maxTensorBytes {
		return fmt.Errorf("its result, %s, is over the limit of %d pixels a side or %d bytes; resize to less",
			p.Out, tensor.MaxSide, maxTensorBytes)
	}
	for c := range p.scale {
		if max(math.Abs(p.scale[c]), math.Abs(p.offset[c])) > maxGain {
			return fmt.Errorf("it scales or shifts values by more than %g", maxGain)
		}
	}
	formula := step.reference
	if first, readsFrame := step.stage.(*yuvToRGB); readsFrame {
		formula = first.withFormat(p.whole.Format).reference
	}
	p.Stages = append(p.Stages, step.name)
	p.Reference = func(planes *[3]tensor.Plane) plan.Picture { return formula(in, before(planes)) }
	return nil
}

func (p *pass) finish() {
	for c := range p.scale {
		p.Scale[c], p.Offset[c] = float32(p.scale[c]), float32(p.offset[c])
	}
	p.whole.Passes = append(p.whole.Passes, p.Pass)
}

// canResample is false after arithmetic: an integer image is rounded once resampled, and a float one is not.
func (p *pass) canResample() bool { return !p.resampled && !p.mapped }

// resample stretches the image over content, in a result of the given size.
func (p *pass) resample(content image.Rectangle, size image.Point) {
	stretchX := float64(p.Out.Width) / float64(content.Dx())
	stretchY := float64(p.Out.Height) / float64(content.Dy())
	for row := 0; row < len(p.whole.ToSource); row += 3 {
		m := p.whole.ToSource[row:]
		m[0], m[1] = m[0]*stretchX, m[1]*stretchY
		m[2] -= float64(m[0]*float64(content.Min.X)) + float64(m[1]*float64(content.Min.Y))
	}
	p.Content, p.Out.Width, p.Out.Height, p.resampled = content, size.X, size.Y, true
}

// mapChannel makes each value of a channel value·scale + offset.
func (p *pass) mapChannel(c int, scale, offset float64) {
	p.scale[c], p.offset[c], p.mapped = p.scale[c]*scale, p.offset[c]*scale+offset, true
}
