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
func Reference(bound *plan.Plan, frame [3]tensor.Plane) (out []byte) {
	for i, step := range bound.Steps {
		before := out
		out = make([]byte, step.Bytes())
		for _, pass := range step {
			in := bound.Input(i, &pass, &frame, before)
			pass.Out.Store(out[pass.Start:], pass.Reference(&in))
		}
	}
	return out
}

// Execute runs a plan, and fails the test if anything around the result was written.
func Execute(t Failer, executor plan.Executor, bound *plan.Plan, in [3]tensor.Plane) []byte {
	t.Helper()
	const margin = 128
	size := bound.Bytes()
	memory, free, err := executor.Allocate(size + 2*margin)
	if err != nil {
		t.Fatal(err)
	}
	defer free()
	canary := bytes.Repeat([]byte{0xA5}, len(memory))
	copy(memory, canary)
	links, _ := executor.Chain(len(bound.Steps))
	if err := plan.Run(links, &plan.Job{Plan: bound, In: in, Out: memory[margin:][:size]}); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(memory[:margin], canary[:margin]) || !bytes.Equal(memory[margin+size:], canary[:margin]) {
		t.Fatal("bytes outside the result were written")
	}
	if spreader, is := executor.(plan.Spreader); is && spreader.Spreads(bound) {
		const gap = 24
		planes := slices.Collect(slices.Chunk(memory[margin:][:size], size/len(bound.Rows)/plan.Channels))
		want := bytes.Join(planes, canary[:gap])
		got := bytes.Repeat(canary[:1], len(want))
		if err := plan.Run(links, &plan.Job{Plan: bound, In: in, Out: got, Gap: gap}); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("the result differs when its planes lie apart (%v)", err)
		}
	}
	return slices.Clone(memory[margin:][:size])
}

// Difference returns the greatest and the mean difference between two tensors. A NaN makes both NaN.
func Difference(dtype tensor.DType, got, want []byte) (worst, bias float64) {
	for at := 0; at < len(want); at += dtype.Size() {
		difference := plan.Load(got[at:], dtype) - plan.Load(want[at:], dtype)
		worst, bias = max(worst, math.Abs(difference)), bias+difference
	}
	return worst, bias / float64(len(want)/dtype.Size())
}

// Check holds an executor to the references, on the given number of random chains among others.
func Check(t *testing.T, executor plan.Executor, chains int) {
	t.Run("random chains", func(t *testing.T) {
		for seed := range chains {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { checkChain(t, executor, rand.New(rand.NewPCG(uint64(seed), 0))) })
		}
	})
	t.Run("camera sizes", func(t *testing.T) { checkCameraSizes(t, executor) })
	t.Run("camera loops", func(t *testing.T) { checkCameraLoops(t, executor, chains/4) })
	t.Run("like ffmpeg", func(t *testing.T) { checkLikeFFmpeg(t, executor) })
	t.Run("single stages", func(t *testing.T) { checkSingleStages(t, executor) })
	t.Run("arithmetic", func(t *testing.T) { checkArithmetic(t, executor) })
	t.Run("markers", func(t *testing.T) { checkMarkers(t, executor, chains/4) })
	t.Run("padding", func(t *testing.T) { checkPadded(t, executor, chains/4) })
	t.Run("casts", func(t *testing.T) { checkCasts(t, executor) })
	t.Run("crops", func(t *testing.T) { checkCrops(t, executor, chains/4) })
}

func checkChain(t *testing.T, executor plan.Executor, r *rand.Rand) {
	format := randomFormat(r)
	chain, in := randomChain(t, r, format), Noise(t, r, format)
	unfused := Bind(t, chain.String(), format, false)
	want := Reference(unfused, in)
	// An enlarged picture repeats its few values, and their errors with them.
	fewest := format.Width * format.Height * plan.Channels
	for _, step := range unfused.Steps {
		fewest = min(fewest, step[0].Out.Bytes()/step[0].Out.DType.Size())
	}
	for _, bound := range []*plan.Plan{unfused, Bind(t, chain.String(), format, true)} {
		worst, bias := Difference(chain.out.DType, Execute(t, executor, bound, in), want)
		if !(worst <= chain.limit()) || fewest >= 1000 && math.Abs(bias) >= 0.25*chain.level+chain.slack {
			t.Errorf("%s in %d steps on %+v: off by %.3g levels (limit %.3g), on average %.3g",
				chain, len(bound.Steps), format, worst/chain.level, chain.limit()/chain.level, bias/chain.level)
		}
	}
}

// agrees holds a chain, fused and not, to its reference on a frame of noise.
func agrees(t *testing.T, executor plan.Executor, chain string, format tensor.Format, limit, biasLimit float64) {
	t.Helper()
	in := Noise(t, rand.New(rand.NewPCG(2, 2)), format)
	want := Reference(Bind(t, "["+chain+"]", format, false), in)
	for _, fuse := range []bool{false, true} {
		bound := Bind(t, "["+chain+"]", format, fuse)
		got := Execute(t, executor, bound, in)
		worst, bias := Difference(bound.Output().DType, got, want)
		mustBeEqual := limit == 0 && !plan.IsFloat(bound.Output().DType)
		if !(worst <= limit && math.Abs(bias) <= biasLimit) || mustBeEqual && !bytes.Equal(got, want) {
			t.Errorf("%s on %dx%d, fuse %t: off by %g (limit %g), on average %.3g",
				chain, format.Width, format.Height, fuse, worst, limit, bias)
		}
	}
}
