//go:build amd64 || arm64

package cpu

/*
#cgo CFLAGS: -O3 -std=c11 -fno-strict-aliasing
#cgo simde CFLAGS: -O1 -DSTREAMD_EMULATE_AVX512 -Wno-psabi
#cgo LDFLAGS: -lm
#include "pass.h"

// The Work is put together here because Go may not store its pointers in memory that it passes to C.
static void run_pass(void *kernel, const Pass *pass, uint8_t *tables, uint8_t *scratch, uint8_t *out,
		uint8_t *a, uint8_t *b, uint8_t *c, ptrdiff_t stride_a, ptrdiff_t stride_b, ptrdiff_t stride_c) {
	Work work = {pass, tables, scratch, {a, b, c}, {stride_a, stride_b, stride_c}, out};
	((PassKernel *)kernel)(&work);
}
*/
import "C"

import (
	"unsafe"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// vectorKernels takes an instruction set's PassKernel.
func vectorKernels(kernel unsafe.Pointer, picker picker) func() kernels {
	return func() kernels { return &vector{kernel: kernel, picker: picker} }
}

type vector struct {
	kernel   unsafe.Pointer
	picker   picker
	bindings []*binding
	scratch  block
}

func (v *vector) bind(step plan.Step) {
	for i := range step {
		if i == len(v.bindings) {
			v.bindings = append(v.bindings, &binding{c: new(C.Pass), picker: v.picker})
		}
		v.bindings[i].bind(&step[i])
		v.scratch = v.scratch[:0]
		v.scratch.resize(v.bindings[i].scratch)
	}
}

func (v *vector) run(pass int, in [3]tensor.Plane, out target) {
	first := func(data []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(data)) }
	b := v.bindings[pass]
	b.c.out_gap, b.c.padded = C.size_t(out.gap), flag(out.padded)
	C.run_pass(v.kernel, b.c, first(b.tables), first(v.scratch), first(out.data),
		first(in[0].Data), first(in[1].Data), first(in[2].Data),
		C.ptrdiff_t(in[0].Stride), C.ptrdiff_t(in[1].Stride), C.ptrdiff_t(in[2].Stride))
}
