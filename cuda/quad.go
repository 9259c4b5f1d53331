//go:build cuda

package cuda

// #include "quad.h"
import "C"

import (
	"fmt"
	"slices"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// quadTables are the taps of a pass in the form that the quad kernels read.
type quadTables struct {
	firstColumns  []int32
	columnWeights [2][]float32
	rows          []C.RowTaps
}

func suitsQuads(pass *plan.Pass) bool {
	out := pass.Out
	return pass.In.Model != tensor.RGB && pass.Warp == nil && !pass.Transpose && len(pass.Ops) == 0 && !pass.Doubles &&
		max(pass.Columns.Count, pass.Rows.Count) <= 2 && !pass.Content.Empty() &&
		slices.Contains([]tensor.DType{tensor.Uint8, tensor.Float16, tensor.BFloat16, tensor.Float32}, out.DType) &&
		out.Channels == plan.Channels && out.Width%C.QUAD == 0 && pass.Start%(C.QUAD*out.DType.Size()) == 0
}

// quadTablesFor returns nil for a pass that needs the general kernel.
func quadTablesFor(pass *plan.Pass) *quadTables {
	if !suitsQuads(pass) {
		return nil
	}
	width, left := pass.Out.Width, pass.Content.Min.X
	q := &quadTables{slices.Repeat([]int32{-1}, width), [2][]float32{make([]float32, width), make([]float32, width)}, make([]C.RowTaps, pass.Content.Dy())}
	copy(q.firstColumns[left:], pass.Columns.First)
	for i, weight := range pass.Columns.Weights {
		q.columnWeights[i%pass.Columns.Count][left+i/pass.Columns.Count] = weight
	}
	for y := range q.rows {
		var weights [2]float32
		copy(weights[:], pass.Rows.Weights[y*pass.Rows.Count:][:pass.Rows.Count])
		for tap, weight := range weights {
			row := int(pass.Rows.First[y]) + tap
			if weight == 0 { // it reads the other's row, so its own need not be there
				row += 1 - 2*tap
			}
			q.rows[y].luma[tap], q.rows[y].chroma[tap], q.rows[y].weights[tap] = C.uint32_t(row), C.uint32_t(row>>pass.In.Components[1].ShiftY), C.float(weight)
		}
	}
	return q
}

// keepRows returns the rows of a frame that its passes read, and renumbers their taps for planes that have no others.
// It returns nil if any pass needs the planes whole.
func keepRows(tasks []task) (luma, chroma []int32) {
	if slices.ContainsFunc(tasks, func(t task) bool { return t.quad == nil }) {
		return nil, nil
	}
	keep := func(rowsOf func(*C.RowTaps) *[2]C.uint32_t) (kept []int32) {
		places := make([]C.uint32_t, tasks[0].In.Height)
		each := func(visit func(row *C.uint32_t)) {
			for _, t := range tasks {
				for y := range t.quad.rows {
					rows := rowsOf(&t.quad.rows[y])
					visit(&rows[0])
					visit(&rows[1])
				}
			}
		}
		each(func(row *C.uint32_t) { places[*row] = 1 })
		for row, isRead := range places {
			if places[row] = C.uint32_t(len(kept)); isRead != 0 {
				kept = append(kept, int32(row))
			}
		}
		each(func(row *C.uint32_t) { *row = places[*row] })
		return kept
	}
	return keep(func(r *C.RowTaps) *[2]C.uint32_t { return &r.luma }), keep(func(r *C.RowTaps) *[2]C.uint32_t { return &r.chroma })
}

func quadKernel(pass *plan.Pass) string {
	name := fmt.Sprintf("quad_%s_%d", pass.In.DType, max(pass.Columns.Count, pass.Rows.Count))
	u, v, size := pass.In.Components[1], pass.In.Components[2], pass.In.DType.Size()
	if u.Plane == v.Plane && u.Step == 2*size && u.Offset+v.Offset == size {
		return name + "_paired"
	}
	return name
}

func (q *quadTables) bytes() int { return 3*room(q.firstColumns) + room(q.rows) }

// describeQuad returns a pass in the form that the quad kernels read, having packed its tables.
func (p *parcel) describeQuad(t *task, planes [3]devicePlane, out cu.DevicePtr) C.Quad {
	in, limits := &t.In, rangeOf(t.Out.DType)
	d := C.Quad{
		first_columns: C.uint64_t(pack(p, t.quad.firstColumns)), rows: C.uint64_t(pack(p, t.quad.rows)),
		column_weights: [2]C.uint64_t{C.uint64_t(pack(p, t.quad.columnWeights[0])), C.uint64_t(pack(p, t.quad.columnWeights[1]))},
		luma_step:      C.uint32_t(in.Components[0].Step), chroma_step: C.uint32_t(in.Components[1].Step), chroma_shift: C.uint32_t(in.Components[1].ShiftX),
		second_column: C.uint32_t(t.Columns.Count - 1), sample_shift: C.uint32_t(in.Shift), sample_mask: 1<<in.Depth - 1,
		top: C.int32_t(t.Content.Min.Y), height: C.int32_t(t.Content.Dy()), rounds: flag(t.Rounds), color: describeColor(t.Pass), fill: C.float(t.Fill),
		out_low: limits.narrow_low, out_high: limits.narrow_high, out_type: C.int32_t(plan.TypeCode(t.Out.DType)),
		out_width: C.int32_t(t.Out.Width), out_height: C.int32_t(t.Out.Height), out_planar: flag(t.Out.Planar), out: C.uint64_t(out),
	}
	for i, c := range in.Components {
		d.in[i], d.strides[i] = C.uint64_t(planes[c.Plane].first)+C.uint64_t(c.Offset), C.uint32_t(planes[c.Plane].stride)
		d.scale[i], d.offset[i] = C.float(t.Scale[i]), C.float(t.Offset[i])
	}
	return d
}
