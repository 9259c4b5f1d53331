//go:build cuda

package cuda

// #include "strip.h"
import "C"

import (
	"image"
	"slices"

	"github.com/streamd-io/streamd/internal/ceil"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// stripTables divide a pass into the blocks of the strip kernels, along the axes of its source.
type stripTables struct {
	sums  int        // that a thread keeps for each of its columns
	width int        // of a block, in results
	down  int        // rows of blocks
	spans [][2]int32 // the columns of the source that each column of blocks reads
	steps []C.Step   // as many for each row of blocks
}

func suitsStrips(pass *plan.Pass) bool {
	const mostColumns = C.STRIP_WIDTH - C.QUAD + 1 // a strip starts at a multiple of QUAD
	kernel := directKernel(pass)
	return (kernel == "pass_uint8" || kernel == "pass_uint16") && !pass.Content.Empty() &&
		max(pass.Columns.Count, pass.Rows.Count) > 2 && pass.Columns.Count <= mostColumns
}

// stripTablesFor returns nil for a pass that needs another kernel.
func stripTablesFor(pass *plan.Pass) *stripTables {
	if !suitsStrips(pass) {
		return nil
	}
	size, content := image.Pt(pass.Out.Width, pass.Out.Height), pass.Content
	if pass.Transpose {
		size = image.Pt(size.Y, size.X)
		content = image.Rect(content.Min.Y, content.Min.X, content.Max.Y, content.Max.X)
	}
	s := &stripTables{}
	s.divideColumns(pass.Columns, content.Min.X, size.X)
	s.divideRows(pass.Rows, content.Min.Y, size.Y)
	return s
}

// divideColumns finds the fewest blocks of equal width whose taps each fit in a strip. The content starts at left.
func (s *stripTables) divideColumns(taps plan.Taps, left, width int) {
	tooWide := func(span [2]int32) bool { return span[1]-span[0] > C.STRIP_WIDTH }
	for s.width = min(width, C.STRIP_WIDTH); ; s.width -= ceil.Div(s.width, 32) {
		s.width = ceil.Div(width, ceil.Div(width, s.width))
		s.spans = make([][2]int32, ceil.Div(width, s.width))
		for i := range s.spans {
			if from, to := max(i*s.width-left, 0), min((i+1)*s.width-left, len(taps.First)); from < to {
				first := taps.First[from:to]
				s.spans[i] = [2]int32{slices.Min(first) &^ (C.QUAD - 1), slices.Max(first) + int32(taps.Count)}
			}
		}
		if !slices.ContainsFunc(s.spans, tooWide) {
			return
		}
	}
}

// divideRows writes the steps of each row of blocks. The content starts at top.
func (s *stripTables) divideRows(taps plan.Taps, top, height int) {
	s.sums = 2
	rows := C.STRIP_ROWS_2
	// A triangle reaches two results from each row of the source, and a cubic four.
	sourceRows := int(slices.Max(taps.First)-slices.Min(taps.First)) + taps.Count
	if taps.Count*len(taps.First) > 3*sourceRows {
		s.sums, rows = 4, C.STRIP_ROWS_4
	}
	s.down = ceil.Div(height, rows)
	walks, longest := make([][]step, s.down), 0
	for i := range walks {
		walks[i] = walk(taps, i*rows-top, rows, s.sums)
		longest = max(longest, len(walks[i]))
	}
	// The kernel reads so far beyond a block's last step, and loads the row that the steps name.
	parts := s.sums / 2
	each := (longest + 2*C.STRIP_AHEAD) * parts
	s.steps = make([]C.Step, s.down*each)
	for i, steps := range walks {
		block := s.steps[i*each:][:each]
		for n := 0; n*parts < each && len(steps) > 0; n++ {
			block[n*parts].row = C.uint32_t(steps[min(n, len(steps)-1)].row)
		}
		for n, step := range steps {
			to := block[(n+C.STRIP_AHEAD)*parts:]
			to[0].completes = C.uint32_t(step.completes)
			for k, weight := range step.weights[:s.sums] {
				to[k/2].weights[k%2] = levelWeight(weight)
			}
		}
	}
}

// step is a C.Step, with the row that it adds.
type step struct {
	row, completes int
	weights        [4]float32
}

// walk returns the steps that make count results from first on, or those of them that exist. Each result gets its taps
// in order. A row is read again only if it belongs to more results than there are sums.
func walk(taps plan.Taps, first, count, sums int) []step {
	type result struct {
		place, row int // in the block, and of its next tap
		weights    []float32
	}
	skipZeros := func(r *result) {
		for len(r.weights) > 0 && r.weights[0] == 0 {
			r.row, r.weights = r.row+1, r.weights[1:]
		}
	}
	results := make([]result, 0, count)
	for i := max(first, 0); i < min(first+count, len(taps.First)); i++ {
		results = append(results, result{i - first, int(taps.First[i]), taps.Weights[i*taps.Count:][:taps.Count]})
		skipZeros(&results[len(results)-1])
	}
	if len(results) == 0 {
		return nil
	}
	if taps.First[0] > taps.First[len(taps.First)-1] { // the picture is upside down
		slices.Reverse(results)
	}
	steps := make([]step, 0, len(results)*taps.Count)
	lastRow := int(slices.Max(taps.First[max(first, 0):][:len(results)])) + taps.Count - 1
	for len(results) > 0 {
		open := results[:min(sums, len(results))]
		s := step{row: lastRow}
		for _, r := range open {
			if len(r.weights) > 0 {
				s.row = min(s.row, r.row)
			}
		}
		for k := range open {
			if r := &open[k]; len(r.weights) > 0 && r.row == s.row {
				s.weights[k], r.row, r.weights = r.weights[0], r.row+1, r.weights[1:]
				skipZeros(r)
			}
		}
		if len(results[0].weights) == 0 {
			s.completes, results = results[0].place+1, results[1:]
		}
		steps = append(steps, s)
	}
	return steps
}

func (s *stripTables) bytes() int {
	if s == nil {
		return 0
	}
	return room(s.spans) + room(s.steps)
}

// describeStrips returns the blocks in the form that the kernels read, having packed their tables.
func (p *packer) describeStrips(s *stripTables, in *plan.Source, described *C.Source) C.Strips {
	return C.Strips{
		spans: C.uint64_t(pack(p, s.spans)), steps: C.uint64_t(pack(p, s.steps)),
		count: C.int32_t(len(s.spans)), width: C.int32_t(s.width),
		step_count: C.int32_t(len(s.steps) / s.down / (s.sums / 2)),
		layout:     layoutOf(in, &described.components), source_width: C.int32_t(in.Width),
	}
}

// layoutOf allows vectors only if each would be aligned. A row's last may then reach past its pixels but never past its
// pitch, and no tap reads what it finds there.
func layoutOf(in *plan.Source, at *[plan.Channels]C.Component) C.int32_t {
	size := in.DType.Size()
	holds := func(c C.Component, samples int) bool {
		return int(c.first)%(samples*size) == 0 && int(c.stride)%(samples*size) == 0
	}
	y, u, v := at[0], at[1], at[2]
	switch {
	case in.Model != tensor.YUV || int(y.step) != size || u.shift_x != 1 || !holds(y, C.QUAD):
		return C.SCATTERED
	case hasPairedChroma(in) && holds(C.Component{first: min(u.first, v.first), stride: u.stride}, C.QUAD):
		return C.PAIRED
	case int(u.step) == size && holds(u, C.QUAD/2) && holds(v, C.QUAD/2):
		return C.PLANAR
	}
	return C.SCATTERED
}
