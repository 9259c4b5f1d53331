package plantest

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// checkCuts holds a pipeline's two parts to the whole: to its bytes where the cut says that it is exact, and
// otherwise to the reference.
func checkCuts(t *testing.T, executor plan.Executor, chains int) {
	for seed := range chains {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			format := randomFormat(r)
			chain, in := randomChain(t, r, format), Noise(t, r, format)
			binding := stages.Binding{Format: format, Fuse: seed%8 > 0, Index: int64(format.Width)}
			whole := Bind(t, chain.String(), format, binding.Fuse)
			want := Execute(t, executor, whole, in)
			for _, cut := range Parse(t, chain.String()).Cuts(binding.Fuse) {
				got, tail := executeCut(t, executor, cut, binding, in)
				if !reflect.DeepEqual(tail.Rows, whole.Rows) || tail.Output() != whole.Output() || tail.Color != whole.Color {
					t.Fatalf("%s after\n%sgives %v, and the whole %v", chain, cut.Head, tail.Rows, whole.Rows)
				}
				if bytes.Equal(got, want) {
					continue
				}
				worst, _ := Difference(chain.out.DType, got, Reference(Bind(t, chain.String(), format, false), in))
				if cut.IsExact || !(worst <= chain.limit()) {
					t.Errorf("%s on %+v differs after\n%s", chain, format, cut.Head)
				}
			}
		})
	}
}

// checkUsualCuts holds the pipelines that people train with to the whole's bytes, though their cuts do not promise it.
func checkUsualCuts(t *testing.T, executor plan.Executor) {
	const floats = "to_dtype: {dtype: float32, scale: true}, normalize: {mean: [0.45], std: [0.225]}, layout: nchw]"
	for _, text := range []string{
		"[resize: {short_side: 48}, random_crop: {width: 40, height: 40}, random_flip, " + floats,
		"[resize: {short_side: 48, antialias: true}, random_crop: {width: 40, height: 40}, random_flip, " + floats,
		"[resize: {short_side: 48}, three_crop: {width: 40, height: 40}, " + floats,
		"[resize: {width: 64, height: 48}, random_flip, color_jitter: {brightness: 0.4, contrast: 0.4}, " + floats,
	} {
		pipeline := Parse(t, text)
		for index, height := range []int{96, 96, 96, 96, 96, 96, 72, 72, 72, 144, 144, 203, 203, 203} {
			binding := stages.Binding{Format: Format("yuv420p", height*4/3, height), Fuse: true, Index: int64(index)}
			in := Noise(t, rand.New(rand.NewPCG(3, 3)), binding.Format)
			whole, err := pipeline.Bind(binding)
			cut, _, cutErr := pipeline.Cuts(true).Smallest(binding)
			if err := cmp.Or(err, cutErr); err != nil {
				t.Fatal(err)
			}
			if got, _ := executeCut(t, executor, cut, binding, in); !bytes.Equal(got, Execute(t, executor, whole, in)) {
				t.Errorf("%s differs at a height of %d, with the draws %v", text, height, whole.Rows[0].Drawn)
			}
		}
	}
}

func executeCut(
	t *testing.T, executor plan.Executor, cut *stages.Cut, binding stages.Binding, in [3]tensor.Plane,
) (result []byte, tail *plan.Plan) {
	t.Helper()
	head, err := cut.Head.Bind(binding)
	if err == nil {
		tail, err = cut.Tail.Bind(binding)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Execute(t, executor, tail, head.Output().Planes(Execute(t, executor, head, in))), tail
}

// CheckCuts holds an executor to the same results for a pipeline in two parts as for the whole.
func CheckCuts(t *testing.T, executor plan.Executor, chains int) {
	t.Run("random chains", func(t *testing.T) { checkCuts(t, executor, chains) })
	t.Run("usual pipelines", func(t *testing.T) { checkUsualCuts(t, executor) })
}
