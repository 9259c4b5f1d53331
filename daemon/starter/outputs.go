package starter

import (
	"math"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// table is an output of [1, rows, columns].
type table struct {
	tensor.Tensor
	rows, columns int
}

// head returns the one output with three axes, if there are so many outputs in all. Otherwise it is empty.
func (m *model) head(outputs int) table {
	at := slices.IndexFunc(m.outputs, func(t tensor.Tensor) bool { return len(t.Shape) == 3 && t.Shape[0] == 1 })
	if at < 0 || len(m.outputs) != outputs {
		return table{}
	}
	return table{m.outputs[at], m.outputs[at].Shape[1], m.outputs[at].Shape[2]}
}

// prototypes returns how many a model has for its masks.
func (m *model) prototypes() int {
	for _, t := range m.outputs {
		if len(t.Shape) == 4 {
			return t.Shape[1]
		}
	}
	return 0
}

// scores returns how many a classifier gives, and 0 for any other model.
func (m *model) scores() int {
	if len(m.outputs) != 1 || len(m.outputs[0].Shape) < 2 || m.outputs[0].Shape[0] != 1 {
		return 0
	}
	shape := m.outputs[0].Shape
	if slices.ContainsFunc(shape[2:], func(extent int) bool { return extent != 1 }) {
		return 0
	}
	return shape[1]
}

func (m *model) describeOutputs() string {
	var shapes []string
	for _, t := range m.outputs[:min(len(m.outputs), 8)] {
		shapes = append(shapes, plan.ShapeText(t.Shape))
	}
	return strings.Join(shapes, ", ")
}

// all reports whether something holds for every value in the columns from first up to end.
func (t table) all(first, end int, holds func(float64) bool) bool {
	for row := range t.rows {
		for column := first; column < min(end, t.columns); column++ {
			if !holds(plan.Load(t.Data[(row*t.columns+column)*t.DType.Size():], t.DType)) {
				return false
			}
		}
	}
	return true
}

func between(least, most float64) func(float64) bool {
	return func(value float64) bool { return value >= least && value <= most }
}

func isWhole(value float64) bool { return value == math.Trunc(value) }

// cells returns how many the grids of stride 8, 16 and 32 have together.
func (m *model) cells() (count int) {
	for stride := 8; stride <= 32; stride *= 2 {
		count += (m.image.Width / stride) * (m.image.Height / stride)
	}
	return count
}
