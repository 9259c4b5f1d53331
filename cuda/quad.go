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
		out.Channels == plan.Channels && out.Width%C.QUAD == 0 && pass.Start%(C.QUAD*out.DType.Size()) == 0 &&
		staysInRange(pass)
}

// staysInRange reports whether no blend can leave the range of its pixels, and no value that of the result's type.
func staysInRange(pass *plan.Pass) bool {
	low, high := plan.Limits(pass.Out.DType)
	for c, scale := range pass.Scale {
		for _, value := range []float64{0, 255, float64(pass.Fill)} {
			if result := value*scale + pass.Offset[c]; !(result >= low && result <= high) {
				return false
			}
		}
	}
	return slices.Min(pass.Columns.Weights) >= 0 && slices.Min(pass.Rows.Weights) >= 0
}

// quadTablesFor returns nil for a pass that needs another kernel.
func quadTablesFor(pass *plan.Pass) *quadTables {
	if !suitsQuads(pass) {
		return nil
	}
	width, left := pass.Out.Width, pass.Content.Min.X
	q := &quadTables{firstColumns: slices.Repeat([]int32{-1}, width), rows: make([]C.RowTaps, pass.Content.Dy())}
	q.columnWeights = [2][]float32{make([]float32, width), make([]float32, width)}
	copy(q.firstColumns[left:], pass.Columns.First)
	for i, weight := range pass.Columns.Weights {
		q.columnWeights[i%pass.Columns.Count][left+i/pass.Columns.Count] = weight * (1 << C.SUM_EXPONENT)
	}
	for y := range q.rows {
		var weights [2]float32
		copy(weights[:], pass.Rows.Weights[y*pass.Rows.Count:][:pass.Rows.Count])
		for tap, weight := range weights {
			row := int(pass.Rows.First[y]) + tap
			if weight == 0 { // it reads the other's row, so its own need not be there
				row += 1 - 2*tap
			}
			q.rows[y].luma[tap], q.rows[y].chroma[tap] = C.uint32_t(row), C.uint32_t(row>>pass.In.Components[1].ShiftY)
			q.rows[y].weights[tap] = levelWeight(weight)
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
			places[row] = C.uint32_t(len(kept))
			if isRead != 0 {
				kept = append(kept, int32(row))
			}
		}
		each(func(row *C.uint32_t) { *row = places[*row] })
		return kept
	}
	luma = keep(func(r *C.RowTaps) *[2]C.uint32_t { return &r.luma })
	chroma = keep(func(r *C.RowTaps) *[2]C.uint32_t { return &r.chroma })
	return luma, chroma
}

func hasPairedChroma(in *plan.Source) bool {
	u, v, size := in.Components[1], in.Components[2], in.DType.Size()
	return u.Plane == v.Plane && u.Step == 2*size && u.Offset+v.Offset == size
}

func quadKernel(pass *plan.Pass) string {
	name := fmt.Sprintf("quad_%s_%d", pass.In.DType, max(pass.Columns.Count, pass.Rows.Count))
	if hasPairedChroma(&pass.In) {
		return name + "_paired"
	}
	return name
}

func (q *quadTables) bytes() int { return 3*room(q.firstColumns) + room(q.rows) }

// describeQuad returns a pass in the form that the quad kernels read, having packed its tables.
func (p *packer) describeQuad(t *task, planes [3]devicePlane, out cu.DevicePtr) C.Quad {
	in, weights := &t.In, t.quad.columnWeights
	luma, chroma := in.Components[0], in.Components[1]
	d := C.Quad{
		first_columns: C.uint64_t(pack(p, t.quad.firstColumns)), rows: C.uint64_t(pack(p, t.quad.rows)),
		column_weights: [2]C.uint64_t{C.uint64_t(pack(p, weights[0])), C.uint64_t(pack(p, weights[1]))},
		luma_step:      C.uint32_t(luma.Step), chroma_step: C.uint32_t(chroma.Step), chroma_shift: C.uint32_t(chroma.ShiftX),
		depth: describeDepth(in), color: describeColor(t.Pass),
		second_column: C.uint32_t(t.Columns.Count - 1), rounds: flag(t.Rounds),
		top: C.int32_t(t.Content.Min.Y), height: C.int32_t(t.Content.Dy()), fill: C.float(t.Fill),
		out: C.uint64_t(out), out_type: typeCode(t.Out.DType),
		out_width: C.int32_t(t.Out.Width), out_height: C.int32_t(t.Out.Height), out_planar: flag(t.Out.Planar),
	}
	for i, c := range in.Components {
		plane := planes[c.Plane]
		d.in[i], d.strides[i] = C.uint64_t(plane.first)+C.uint64_t(c.Offset), C.uint32_t(plane.stride)
		d.scale[i], d.offset[i] = C.float(t.Scale[i]), C.float(t.Offset[i])
	}
	if hasPairedChroma(in) && d.in[2] < d.in[1] {
		d.in[1], d.v_first = d.in[2], 1
	}
	return d
}
