package stages_test

import (
	"math"
	"strings"
	"testing"
)

func TestClassifyGivesEachRowsBestClasses(t *testing.T) {
	never := float32(math.Inf(-1))
	logits := []float32{0, math.Ln2, never, 0, 1000, 1000, 1000, 1000}
	for _, shape := range [][]int{{2, 4}, {2, 4, 1, 1}} {
		both := reply{"any": floats(shape, logits...), "features": floats([]int{2, 1, 2}, 1, 2, 3, 4)}
		for _, outputs := range inEachType(both) {
			it := results(t, leftAndRight, "classify: {top: 3, names: [a, b, c, d], encoding: json}", outputs)
			got := shown(it.Tensors["classes"]) + " " + shown(it.Tensors["scores"])
			if got != "[2 3] [1 0 3 0 1 2] [2 3] [0.5 0.25 0.25 0.25 0.25 0.25]" || len(it.Tensors) != 2 {
				t.Errorf("got %s", got)
			}
			if it.ClassName(1) != "b" || !it.JSON || it.Boxes != nil {
				t.Errorf("the item is %+v", it)
			}
		}
	}
	outputs := reply{"logits": floats([]int{1, 3}, -4, -2, -3), "pooled": floats([]int{1, 2}, 1, 2)}
	it := results(t, square, "classify: {softmax: false}", outputs)
	if got := shown(it.Tensors["classes"]) + " " + shown(it.Tensors["scores"]); got != "[1 1] [1] [1 1] [-2]" {
		t.Errorf("without softmax: %s", got)
	}
}

func TestClassifySaysWhatIsWrongWithAReply(t *testing.T) {
	three := floats([]int{1, 3}, 1, 2, 3)
	for _, c := range []struct {
		keys, want string
		reply
	}{
		{"top: 4", `with C at least 4, which is top, and the reply has "a" [1,3]`, reply{"a": three}},
		{"names: [cat, dog]", "with C=2, the number of names", reply{"a": three}},
		{"", `or one named "logits" among several`, reply{"a": three, "b": three}},
		{"", "expects one tensor [1,C]", reply{"a": floats([]int{3}, 1, 2, 3)}},
		{"", "for a detector, write nms", zeros(map[string][]int{"a": {1, 84, 20}})},
		{"", "row 0 of the reply has NaN for class 1", reply{"a": floats([]int{1, 3}, 1, float32(math.NaN()), 3)}},
		{"", "has +Inf for class 0", reply{"a": floats([]int{1, 2}, float32(math.Inf(1)), 3)}},
		{"softmax: false", "has -Inf for class 1", reply{"a": floats([]int{1, 2}, 3, float32(math.Inf(-1)))}},
	} {
		pipeline, it := itemOf(t, 200, 100, square, "classify: {"+c.keys+"}", c.reply)
		if err := suppress(t, pipeline, it); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", c.want, err)
		}
	}
}
