package main

import (
	"os"
	"slices"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/internal/plan"
)

// withoutAVX512 holds OpenCV, its IPP, NumPy and PyTorch to AVX2. swscale and DALI are not capped,
// which can only favour them. Decoders are left alone for every contestant, streamd too.
var withoutAVX512 = map[string]string{
	"OPENCV_CPU_DISABLE":       "AVX512-SKX,AVX512-CLX,AVX512-ICL",
	"OPENCV_IPP":               "avx2",
	"NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
	"ATEN_CPU_CAPABILITY":      "avx2",
}

// levels are the machine's vector levels from the best down, or else the one that STREAMD_CPU asks for.
func levels() []string {
	if asked := os.Getenv("STREAMD_CPU"); asked != "" {
		return []string{asked}
	}
	all := cpu.Levels()
	slices.Reverse(all)
	return all[:max(1, len(all)-1)] // the reference is no contestant
}

// level is the one that a benchmark runs at.
func level() string { return levels()[0] }

// useLevel caps streamd, and the peers that are started afterwards.
func useLevel(sc *scope, name string) {
	if !slices.Contains(cpu.Levels(), name) {
		sc.Fatalf("this processor has the levels %v, and not %s", cpu.Levels(), name)
	}
	sc.setenv("STREAMD_CPU", name)
	if name == "avx2" && slices.Contains(cpu.Levels(), "avx512") {
		for key, value := range withoutAVX512 {
			sc.setenv(key, value)
		}
	}
}

func atEachLevel(work func(*scope)) func(*scope) {
	return func(sc *scope) {
		for _, name := range levels() {
			sc.run(name, func(sc *scope) {
				useLevel(sc, name)
				work(sc)
			})
		}
	}
}

func newExecutor(sc *scope) plan.Executor {
	executor, err := cpu.New(level())
	sc.must(err)
	return executor
}
