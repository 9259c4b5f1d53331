package cpu

/*
#cgo CFLAGS: -O3
#cgo simde CFLAGS: -DSTREAMD_EMULATE_AVX512 -Wno-psabi
#cgo LDFLAGS: -lm
#include "pass.h"

#ifdef STREAMD_EMULATE_AVX512
enum { EMULATED = 1 };
#else
enum { EMULATED = 0 };
#endif

// The Work is put together here because Go may not store its pointers in memory that it passes to C.
static void run_pass(int avx512, const Pass *pass, uint8_t *arena, uint8_t *out,
		uint8_t *a, uint8_t *b, uint8_t *c, ptrdiff_t stride_a, ptrdiff_t stride_b, ptrdiff_t stride_c) {
	Work work = {pass, arena, {a, b, c}, {stride_a, stride_b, stride_c}, out};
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
	avx512 := avx2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW
	return []level{
		{"avx2", avx2, vectorKernels(0, picker{lanes: 16, groups: 2, window: 16})},
		{"avx512", avx512 || C.EMULATED == 1, vectorKernels(1, picker{lanes: 32, groups: 1, window: 128, byWords: true})},
	}
}

func vectorKernels(avx512 C.int, picker picker) func(*plan.Pass) kernel {
	return func(pass *plan.Pass) kernel {
		bound, arena := bindVector(pass, picker)
		first := func(data []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(data)) }
		return func(in *[3]tensor.Plane, out []byte) {
			C.run_pass(avx512, bound, first(arena), first(out[:pass.Out.Bytes()]),
				first(in[0].Data), first(in[1].Data), first(in[2].Data),
				C.ptrdiff_t(in[0].Stride), C.ptrdiff_t(in[1].Stride), C.ptrdiff_t(in[2].Stride))
		}
	}
}
