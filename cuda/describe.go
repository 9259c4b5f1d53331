//go:build cuda

package cuda

// #include "quad.h"
import "C"

import (
	"math"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// tableBytes bounds the room that a task takes in a packer.
func (t *task) tableBytes() int {
	if t.quad != nil {
		return t.quad.bytes() + t.patchBytes()
	}
	taps := room(t.Columns.First) + room(t.Columns.Weights) + room(t.Rows.First) + room(t.Rows.Weights)
	return roundUp(C.sizeof_Pass) + taps + t.strips.bytes() + room(t.Ops) + t.patchBytes()
}

// devicePlane is a tensor.Plane in device memory.
type devicePlane struct {
	first  cu.DevicePtr
	stride int
}

func planesOf(image plan.Image, first cu.DevicePtr) (planes [3]devicePlane) {
	stride, planeBytes := image.Strides()
	for i := range planes {
		planes[i] = devicePlane{first + cu.DevicePtr(i*planeBytes), stride}
	}
	return planes
}

// describe returns a pass in the form that the kernels read, having packed its tables.
func (p *packer) describe(task *task, planes [3]devicePlane, out cu.DevicePtr) C.Pass {
	pass := task.Pass
	if t := pass.Transposition; t != nil {
		rows, columns := tileFor(t)
		return C.Pass{
			in:  C.Source{components: [plan.Channels]C.Component{{first: C.uint64_t(planes[0].first)}}},
			out: C.uint64_t(out),
			transposition: C.Transposition{
				C.uint32_t(t.Batches), C.uint32_t(t.Rows), C.uint32_t(t.Columns), C.uint32_t(rows), C.uint32_t(columns),
			},
		}
	}
	in, content := &pass.In, pass.Content
	d := C.Pass{
		in:       C.Source{_type: typeCode(in.DType), color: describeColor(pass), depth: describeDepth(in)},
		in_range: rangeOf(in.ValueType()), columns: p.describeTaps(pass.Columns), warp: describeWarp(pass),
		transpose: flag(pass.Transpose), rounds: flag(pass.Rounds), floor: flag(pass.Floor),
		left: C.int32_t(content.Min.X), top: C.int32_t(content.Min.Y),
		width: C.int32_t(content.Dx()), height: C.int32_t(content.Dy()), fill: C.float(pass.Fill),
		ops: C.uint64_t(pack(p, pass.Ops)), op_count: C.int32_t(len(pass.Ops)), measured: C.int32_t(pass.Measured()),
		out: C.uint64_t(out), out_type: typeCode(pass.Out.DType), out_range: rangeOf(pass.Out.DType),
		out_width: C.int32_t(pass.Out.Width), out_height: C.int32_t(pass.Out.Height),
		out_channels: C.int32_t(pass.Out.Channels), out_planar: flag(pass.Out.Planar),
	}
	for i, c := range in.Components {
		d.scale[i], d.offset[i] = C.double(pass.Scale[i]), C.double(pass.Offset[i])
		d.narrow_scale[i], d.narrow_offset[i] = C.float(pass.Scale[i]), C.float(pass.Offset[i])
		d.in.components[i] = C.Component{
			first: C.uint64_t(planes[c.Plane].first) + C.uint64_t(c.Offset), stride: C.int32_t(planes[c.Plane].stride),
			step: C.int32_t(c.Step), shift_x: C.int32_t(c.ShiftX), shift_y: C.int32_t(c.ShiftY),
		}
	}
	if task.strips == nil || pass.Measured() >= 0 {
		d.rows = p.describeTaps(pass.Rows)
	}
	if task.strips != nil {
		d.strips = p.describeStrips(task.strips, in, &d.in)
	}
	return d
}

func (p *packer) describeTaps(taps plan.Taps) C.Taps {
	first, weights := pack(p, taps.First), pack(p, taps.Weights)
	return C.Taps{first: C.uint64_t(first), weights: C.uint64_t(weights), count: C.int32_t(taps.Count)}
}

func describeDepth(in *plan.Source) C.Depth {
	depth := min(in.Depth, 16)
	return C.Depth{shift: C.uint32_t(in.Shift), mask: 1<<depth - 1, lift: C.uint32_t(C.SUM_EXPONENT - depth)}
}

func describeColor(pass *plan.Pass) C.Color {
	if pass.In.Model == tensor.RGB {
		return C.Color{}
	}
	c, depth := &pass.Color, pass.In.Depth
	scale, bias := 1.0, [plan.Channels]C.float{C.float(c.Bias)}
	if !c.Floors {
		scale = math.Ldexp(1.0/255, C.WEIGHT_EXPONENT+depth)
		for i, chroma := range []float64{c.FirstV, c.MiddleU + c.MiddleV, c.LastU} {
			bias[i] = C.float((c.Bias - math.Ldexp(chroma, depth-1)) / 255)
		}
	}
	return C.Color{
		converts: 1, floors: flag(c.Floors), luma: C.float(scale * c.Luma), bias: bias,
		first_v: C.float(scale * c.FirstV), last_u: C.float(scale * c.LastU),
		middle_u: C.float(scale * c.MiddleU), middle_v: C.float(scale * c.MiddleV),
	}
}

// levelWeight returns a weight in the form that multiplies levels.
func levelWeight(weight float32) C.float { return C.float(weight * (1 << C.WEIGHT_EXPONENT)) }

func describeWarp(pass *plan.Pass) (d C.Warp) {
	if w := pass.Warp; w != nil {
		d = C.Warp{
			used: 1, nearest: flag(w.Nearest), rounds: flag(!plan.IsFloat(pass.In.ValueType())), fill: C.float(w.Fill),
			left: C.int32_t(w.Bounds.Min.X), top: C.int32_t(w.Bounds.Min.Y),
			right: C.int32_t(w.Bounds.Max.X), bottom: C.int32_t(w.Bounds.Max.Y),
		}
		for i, value := range w.Matrix {
			d.matrix[i] = C.double(value)
		}
	}
	return d
}

func typeCode(dtype tensor.DType) C.int32_t { return C.int32_t(plan.TypeCode(dtype)) }

func rangeOf(dtype tensor.DType) C.Range {
	low, high := plan.Limits(dtype)
	return C.Range{C.double(low), C.double(high), C.float(low), C.float(high)}
}

func flag(set bool) C.int32_t {
	if set {
		return 1
	}
	return 0
}

// describeCall packs all that one launch reads but its images.
func (p *packer) describeCall(work []assignment) call {
	c := call{launch: work[0].launch, count: len(work)}
	if work[0].quad != nil {
		quads := &C.Quads{}
		for i, a := range work {
			in, out := a.owner.addresses(a.task)
			quads.passes[i] = p.describeQuad(a.task, in, out)
		}
		c.parameter = unsafe.Pointer(quads)
		return c
	}
	passes := make([]C.Pass, len(work))
	for i, a := range work {
		in, out := a.owner.addresses(a.task)
		passes[i] = p.describe(a.task, in, out)
		c.grid[0] = max(c.grid[0], int(passes[i].strips.count))
	}
	c.parameter = unsafe.Pointer(new(pack(p, passes)))
	return c
}
