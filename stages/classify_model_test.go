package stages_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmodel"
)

func TestClassifyAddsNoSecondSoftmaxUnlessItIsWritten(t *testing.T) {
	logits := testmodel.Means(tensor.Float32, 1, 3, 8, 8)
	ending := func(nodes ...testmodel.Node) testmodel.Model {
		m := testmodel.Means(tensor.Float32, 1, 3, 8, 8)
		m.Nodes, m.Outputs[0].Name = append(m.Nodes, nodes...), "out"
		return m
	}
	probabilities := ending(testmodel.Op("Softmax", "out", "means"))
	cast := ending(testmodel.Op("Softmax", "p", "means"), testmodel.Op("Cast", "out", "p").With("to", 1))
	const given, squashed = 0.75, 0.4810
	for i, c := range []struct {
		model testmodel.Model
		stage string
		want  float64
	}{
		{logits, "classify", squashed},
		{probabilities, "classify", given},
		{probabilities, "classify: {top: 1}", given},
		{cast, "classify: 1", given},
		{probabilities, "classify: {softmax: true}", squashed},
	} {
		list := "[resize: {width: 8, height: 8}, to_dtype: float32, layout: nchw, onnx: %q, %s]"
		node, err := strict.Parse("c", fmt.Appendf(nil, list, c.model.Write(t, t.TempDir(), "m.onnx"), c.stage))
		if err != nil {
			t.Fatal(err)
		}
		it := &stages.Item{Samples: make([]tensor.Sample, 1)}
		it.Tensors = map[string]tensor.Tensor{"out": tensor.Of([]float32{given, 0.25, 0}, 1, 3)}
		if err := stages.Parse(node, nil).Later[1].Later.(stages.Processor).Start(nil)(it); err != nil {
			t.Fatal(err)
		}
		if scores, _ := it.Tensors["scores"].Float32s(); math.Abs(float64(scores[0])-c.want) > 1e-4 {
			t.Errorf("case %d: the score is %v, not %v", i, scores[0], c.want)
		}
	}
}
