// Package plan is what the stage compiler hands to an executor.
package plan

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/tensor"
)

// Plan is a pipeline bound to one frame format and, if it has random stages, to one sample.
type Plan struct {
	Format tensor.Format
	Steps  []Step
	Color  string // what the result's channels are
	Rows   []Row
	Advice []string // on stages that work, but are seldom meant so
	// TimeFirst puts the frames of a clip before its channels, even if those are planar.
	TimeFirst bool
}

// Row says how one row of the resulting batch was made.
type Row struct {
	Region   string
	ToSource [6]float64
	Drawn    []map[string]any
	// Shown is a box in the frame outside which the row has only padding.
	Shown [4]float32
	// Visible is as in a tensor.Sample.
	Visible [][2]float32
}

// Step turns the frame, or the result of the step before, into one buffer. It has a pass for each
// image in that buffer. In a plan's last step they are the rows of the batch, and have one shape.
type Step []Pass

// Bytes returns the size of the step's result.
func (s Step) Bytes() int { return s[len(s)-1].Start + s[len(s)-1].Out.Bytes() }

// Output describes one row of the result.
func (p *Plan) Output() Image { return p.Steps[len(p.Steps)-1][0].Out }

// Bytes returns the size of the result.
func (p *Plan) Bytes() int { return p.Steps[len(p.Steps)-1].Bytes() }

// Shape returns the shape of the result.
func (p *Plan) Shape() []int { return p.Output().Shape(len(p.Rows)) }

// PadsLike reports whether two plans' results have the same padding in the same places, whatever their frames hold.
func (p *Plan) PadsLike(other *Plan) bool {
	ours, theirs := p.Steps[len(p.Steps)-1], other.Steps[len(other.Steps)-1]
	return p == other || slices.EqualFunc(ours, theirs, func(a, b Pass) bool {
		return a.In == b.In && a.Out == b.Out && a.Content == b.Content && a.Fill == b.Fill && slices.Equal(a.Ops, b.Ops) &&
			a.Scale == b.Scale && a.Offset == b.Offset && a.Doubles == b.Doubles && a.Floor == b.Floor &&
			a.Patches == nil && b.Patches == nil // those may lie in the padding
	})
}

// Input returns the planes that a pass of a step reads, given the frame and the result of the step before.
func (p *Plan) Input(step int, pass *Pass, frame *[3]tensor.Plane, before []byte) [3]tensor.Plane {
	if step == 0 {
		return *frame
	}
	parent := &p.Steps[step-1][pass.Parent]
	return parent.Out.Planes(before[parent.Start:])
}

// String describes the step's result.
func (s Step) String() string {
	for _, pass := range s {
		if pass.Out != s[0].Out {
			return fmt.Sprintf("%d %s images of several sizes", len(s), pass.Out.DType)
		}
	}
	return s[0].Out.Describe(len(s))
}

// String describes the result.
func (p *Plan) String() string { return p.Steps[len(p.Steps)-1].String() }

// Invert returns the map that undoes one like a Row's ToSource.
func Invert(m [6]float64) [6]float64 {
	det := m[0]*m[4] - m[1]*m[3]
	a, b, d, e := m[4]/det, -m[1]/det, -m[3]/det, m[0]/det
	return [6]float64{a, b, -a*m[2] - b*m[5], d, e, -d*m[2] - e*m[5]}
}

// Samples returns a frame's sample for each row of the result.
func (p *Plan) Samples(frame tensor.Sample) (samples []tensor.Sample) {
	for _, row := range p.Rows {
		frame.ToSource, frame.Region, frame.Drawn, frame.Visible = row.ToSource, row.Region, row.Drawn, row.Visible
		samples = append(samples, frame)
	}
	return samples
}
