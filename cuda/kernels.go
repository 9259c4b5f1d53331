//go:build cuda

package cuda

// #include "pass.h"
import "C"

import (
	_ "embed"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

//go:embed kernels/pass.ptx
var ptx string

const passBytes = C.sizeof_Pass

// kernels holds the kernel for each type of sample and of result.
type kernels map[[2]tensor.DType]cu.Function

func findKernels(module cu.Module) (kernels, error) {
	found := kernels{}
	for _, in := range []tensor.DType{tensor.Uint8, tensor.Uint16, tensor.Float16, tensor.Float32} {
		for _, out := range []tensor.DType{tensor.Uint8, tensor.Float16, tensor.Float32} {
			kernel, err := module.Function(fmt.Sprintf("pass_%s_to_%s", in, out))
			if err != nil {
				return nil, while("finding a kernel", err)
			}
			found[[2]tensor.DType{in, out}] = kernel
		}
	}
	return found, nil
}

// launch queues a pass whose description is on the device.
func (k kernels) launch(pass *plan.Pass, description cu.DevicePtr, stream cu.Stream) error {
	columns := (pass.Out.Width + C.BLOCK_WIDTH - 1) / C.BLOCK_WIDTH
	rows := (pass.Out.Height + C.BLOCK_HEIGHT - 1) / C.BLOCK_HEIGHT
	kernel := k[[2]tensor.DType{pass.In.DType, pass.Out.DType}]
	return while("launching a kernel",
		kernel.Launch(columns, rows, 1, C.BLOCK_WIDTH, C.BLOCK_HEIGHT, 1, 0, stream, []unsafe.Pointer{unsafe.Pointer(&description)}))
}

// devicePlane is a tensor.Plane in device memory.
type devicePlane struct {
	first  cu.DevicePtr
	stride int
}

// describe writes a pass in the form that the kernels read.
func describe(into []byte, pass *plan.Pass, planes [3]devicePlane, out cu.DevicePtr) {
	in, color, content := &pass.In, &pass.Color, pass.Content
	p := (*C.Pass)(unsafe.Pointer(&into[:passBytes][0]))
	*p = C.Pass{
		in_width: C.int32_t(in.Width), in_height: C.int32_t(in.Height),
		flip_x: flag(in.Orientation.FlipX), flip_y: flag(in.Orientation.FlipY), transpose: flag(in.Orientation.Transpose),
		sample_shift: C.int32_t(in.Shift), sample_mask: C.int32_t(1<<min(in.Depth, 16) - 1),
		convert_color: flag(in.Model != tensor.RGB),
		luma:          C.float(color.Luma), bias: C.float(color.Bias), neutral: C.float(int(1) << (in.Depth - 1)),
		first_v: C.float(color.FirstV), middle_u: C.float(color.MiddleU), middle_v: C.float(color.MiddleV), last_u: C.float(color.LastU),
		left: C.int32_t(content.Min.X), top: C.int32_t(content.Min.Y), width: C.int32_t(content.Dx()), height: C.int32_t(content.Dy()),
		fill:      C.float(pass.Fill),
		out_width: C.int32_t(pass.Out.Width), out_height: C.int32_t(pass.Out.Height), out_planar: flag(pass.Out.Planar),
		out: C.uint64_t(out),
	}
	for i, c := range in.Components {
		p.scale[i], p.offset[i] = C.float(pass.Scale[i]), C.float(pass.Offset[i])
		p.in[i] = C.Component{
			first: C.uint64_t(planes[c.Plane].first) + C.uint64_t(c.Offset), stride: C.int32_t(planes[c.Plane].stride),
			step: C.int32_t(c.Step), shift_x: C.int32_t(c.ShiftX), shift_y: C.int32_t(c.ShiftY),
		}
	}
}

func flag(set bool) C.int32_t {
	if set {
		return 1
	}
	return 0
}
