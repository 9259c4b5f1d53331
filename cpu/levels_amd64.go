package cpu

/*
#include "pass.h"
#include "suppression.h"

#ifdef STREAMD_EMULATE_AVX512
enum { EMULATED = 1 };
#else
enum { EMULATED = 0 };
#endif

void streamd_pass_avx2(const Work *), streamd_pass_avx512(const Work *);
int streamd_suppress_avx2(const Selection *), streamd_suppress_avx512(const Selection *);
*/
import "C"

import "golang.org/x/sys/cpu"

func vectorLevels() []level {
	avx2 := cpu.X86.HasAVX2 && cpu.X86.HasFMA // every such processor has F16C
	avx512 := avx2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL
	narrow, wide := picker{lanes: 16, groups: 2, window: 16}, picker{lanes: 32, groups: 1, window: 128, byWords: true}
	avx512 = avx512 || C.EMULATED == 1
	return []level{
		{"avx2", avx2, vectorKernels(C.streamd_pass_avx2, narrow), vectorSuppress(C.streamd_suppress_avx2)},
		{"avx512", avx512, vectorKernels(C.streamd_pass_avx512, wide), vectorSuppress(C.streamd_suppress_avx512)},
	}
}
