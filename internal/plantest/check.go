package plantest

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// Reference evaluates a plan by the stages' own formulas.
func Reference(bound *plan.Plan, in [3]tensor.Plane) (out []byte) {
	for _, pass := range bound.Passes {
		out = make([]byte, pass.Out.Bytes())
		pass.Out.Store(out, pass.Reference(&in))
		in = pass.Out.Planes(out)
	}
	return out
}

// Execute runs a plan, and fails the test if anything around the result was written.
func Execute(t testing.TB, executor plan.Executor, bound *plan.Plan, in [3]tensor.Plane) []byte {
	t.Helper()
	const margin = 128
	size := bound.Output().Bytes()
	memory, free, err := executor.Allocate(size + 2*margin)
	if err != nil {
		t.Fatal(err)
	}
	defer free()
	canary := bytes.Repeat([]byte{0xA5}, len(memory))
	copy(memory, canary)
	links, _ := executor.Chain(len(bound.Passes))
	if err := plan.Run(links, &plan.Job{Plan: bound, In: in, Out: memory[margin:][:size]}); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(memory[:margin], canary[:margin]) || !bytes.Equal(memory[margin+size:], canary[:margin]) {
		t.Fatal("bytes outside the result were written")
	}
	return slices.Clone(memory[margin:][:size])
}

// Difference returns the greatest and the mean difference between two tensors. A NaN makes both NaN.
func Difference(image plan.Image, got, want []byte) (worst, bias float64) {
	gotPlanes, wantPlanes := image.Planes(got), image.Planes(want)
	a, b := image.Source().Picture(&gotPlanes), image.Source().Picture(&wantPlanes)
	for y := range image.Height {
		for x := range image.Width {
			wanted := b(x, y)
			for c, value := range a(x, y) {
				worst, bias = max(worst, math.Abs(value-wanted[c])), bias+value-wanted[c]
			}
		}
	}
	return worst, bias / float64(plan.Channels*image.Width*image.Height)
}

// Check holds an executor to the references, on the given number of random chains among others.
func Check(t *testing.T, executor plan.Executor, chains int) {
	t.Run("random chains", func(t *testing.T) {
		for seed := range chains {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { checkChain(t, executor, rand.New(rand.NewPCG(uint64(seed), 0))) })
		}
	})
	t.Run("camera sizes", func(t *testing.T) { checkCameraSizes(t, executor) })
	t.Run("arithmetic", func(t *testing.T) { checkArithmetic(t, executor) })
}

func checkChain(t *testing.T, executor plan.Executor, r *rand.Rand) {
	format := randomFormat(r)
	chain, in := randomChain(r, format), Noise(t, r, format)
	unfused := Bind(t, chain.String(), format, false)
	want, image := Reference(unfused, in), unfused.Output()
	// One stage may be a level off and a chain two. Each trip through float16 may add half an ulp on each side.
	limit := float64(min(chain.inexact, 2)) + chain.halves/1024 + chain.reach*1e-6
	for _, bound := range []*plan.Plan{unfused, Bind(t, chain.String(), format, true)} {
		worst, bias := Difference(image, Execute(t, executor, bound, in), want)
		worst, bias = worst/chain.level, bias/chain.level
		// An enlarged picture repeats its few values, and their errors with them.
		many := min(image.Width*image.Height, format.Width*format.Height)*plan.Channels >= 1000
		if !(worst <= limit) || many && math.Abs(bias) >= 0.25 {
			t.Errorf("%s in %d passes on %+v: off by %.3g levels (limit %.3g), on average %.3g", chain, len(bound.Passes), format, worst, limit, bias)
		}
	}
}

// checkCameraSizes covers the ratios of real cameras, with their whole, half and long strides.
func checkCameraSizes(t *testing.T, executor plan.Executor) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, width := range []int{352, 640, 1280, 1920, 2560, 2688, 3840, 7680, tensor.MaxSide} {
		for _, name := range []string{"yuv420p", "nv12", "p010", "rgb24"} {
			format := Format(name, width, 6)
			in, bound := Noise(t, r, format), Bind(t, "[resize: {width: 640, height: 2}, layout: nchw]", format, true)
			worst, bias := Difference(bound.Output(), Execute(t, executor, bound, in), Reference(bound, in))
			if worst > 2 || math.Abs(bias) > 0.05 {
				t.Errorf("%s, %d wide: off by %g levels, on average %.3g", name, width, worst, bias)
			}
		}
	}
}

// checkArithmetic covers the stages whose bounds are tighter than a level, and the clamps that fusion must keep.
func checkArithmetic(t *testing.T, executor plan.Executor) {
	const unit, half = "to_dtype: {dtype: float32, scale: true}", "to_dtype: {dtype: float16, scale: true}"
	format := Format("rgb24", 259, 5)
	in := Noise(t, rand.New(rand.NewPCG(2, 2)), format)
	for chain, limit := range map[string]float64{
		unit: 0,
		half: 0,
		unit + ", to_dtype: {dtype: uint8, scale: true}":                           0,
		half + ", layout: nchw, to_dtype: {dtype: uint8, scale: true}":             0,
		unit + ", normalize: {mean: [.485, .456, .406], std: [.229, .224, .225]}":  1e-6,
		"to_dtype: float32, normalize: {scale: 1.5, offset: -64}, to_dtype: uint8": 0,
		"to_dtype: float32, normalize: {scale: 0.25}, to_dtype: uint8, " + unit:    0,
		"to_dtype: float16, normalize: {scale: 512}, normalize: {std: 512}":        0,
		"to_dtype: float32, normalize: {scale: -512}, to_dtype: float16, " + unit:  0,
	} {
		want := Reference(Bind(t, "["+chain+"]", format, false), in)
		for _, fuse := range []bool{false, true} {
			bound := Bind(t, "["+chain+"]", format, fuse)
			if worst, _ := Difference(bound.Output(), Execute(t, executor, bound, in), want); !(worst <= limit) {
				t.Errorf("%s, fuse %t: off by %g, limit %g", chain, fuse, worst, limit)
			}
		}
	}
}
