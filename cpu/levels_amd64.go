package cpu

/*
#cgo CFLAGS: -O3 -std=c11 -fno-strict-aliasing
#cgo simde CFLAGS: -DSTREAMD_EMULATE_AVX512 -Wno-psabi
#cgo LDFLAGS: -lm
#include "pass.h"

#ifdef STREAMD_EMULATE_AVX512
enum { EMULATED = 1 };
#else
enum { EMULATED = 0 };
#endif

// The Work is put together here because Go may not store its pointers in memory that it passes to C.
static void run_pass(int avx512, const Pass *pass, uint8_t *tables, uint8_t *scratch, uint8_t *out,
		uint8_t *a, uint8_t *b, uint8_t *c, ptrdiff_t stride_a, ptrdiff_t stride_b, ptrdiff_t stride_c) {
	Work work = {pass, tables, scratch, {a, b, c}, {stride_a, stride_b, stride_c}, out};
	(avx512 ? streamd_pass_avx512 : streamd_pass_avx2)(&work);
}
*/
import "C"

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

func vectorLevels() []level {
	avx2 := cpu.X86.HasAVX2 && cpu.X86.HasFMA // every such processor has F16C
	avx512 := avx2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL
	return []level{
		{"avx2", avx2, vectorKernels(0, picker{lanes: 16, groups: 2, window: 16}), vectorSuppress(0)},
		{"avx512", avx512 || C.EMULATED == 1, vectorKernels(1, picker{lanes: 32, groups: 1, window: 128, byWords: true}), vectorSuppress(1)},
	}
}

func vectorKernels(avx512 C.int, picker picker) func() kernels {
	return func() kernels { return &vector{avx512: avx512, picker: picker} }
}

type vector struct {
	avx512   C.int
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
	C.run_pass(v.avx512, b.c, first(b.tables), first(v.scratch), first(out.data),
		first(in[0].Data), first(in[1].Data), first(in[2].Data),
		C.ptrdiff_t(in[0].Stride), C.ptrdiff_t(in[1].Stride), C.ptrdiff_t(in[2].Stride))
}
