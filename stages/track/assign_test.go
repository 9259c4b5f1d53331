package track

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func bestByTrial(options [][]option, used uint) float64 {
	if len(options) == 0 {
		return 0
	}
	best := bestByTrial(options[1:], used)
	for _, each := range options[0] {
		if bit := uint(1) << each.column; used&bit == 0 {
			best = max(best, each.gain+bestByTrial(options[1:], used|bit))
		}
	}
	return best
}

func TestNoAssignmentGainsMore(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var s solver
	for range 3000 {
		options, columns := make([][]option, r.IntN(8)), r.IntN(8)
		grain := []float64{1, 1000}[r.IntN(2)] // whole gains make ties
		for row := range options {
			for _, column := range r.Perm(columns)[:r.IntN(columns+1)] {
				options[row] = append(options[row], option{column, math.Round((r.Float64()*5-1)*grain) / grain})
			}
		}
		total, taken := 0.0, s.assign(options, columns)
		for row, column := range taken {
			if column < 0 {
				continue
			}
			if slices.Index(taken, column) != row {
				t.Fatalf("%v: %v takes a column twice", options, taken)
			}
			total += options[row][slices.IndexFunc(options[row], func(o option) bool { return o.column == column })].gain
		}
		if best := bestByTrial(options, 0); math.Abs(total-best) > 1e-9 {
			t.Fatalf("%v: %v gains %g, and the best is %g", options, taken, total, best)
		}
	}
}
