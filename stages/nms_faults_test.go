package stages_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
	"github.com/streamd-io/streamd/test/testmodel"
)

const (
	wide      = "resize: {width: 320, height: 256}"
	wideCells = 40*32 + 20*16 + 10*8
)

// likeAModel returns a reply of each kind, with values as a trained model's: most candidates score next to nothing.
func likeAModel() map[string]reply {
	r := rand.New(rand.NewPCG(4, 4))
	between := func(low, high float32, count int) (values []float32) {
		for range count {
			values = append(values, low+(high-low)*r.Float32())
		}
		return values
	}
	each := func(count int, candidate func(scores func(classes int) []float32) [][]float32) (all [][]float32) {
		for i := range count {
			all = append(all, slices.Concat(candidate(func(classes int) []float32 {
				scores := between(0, 0.001, classes)
				if i%97 == 7 {
					scores[0] = 0.9
				}
				return scores
			})...))
		}
		return all
	}
	type scores = func(int) []float32
	pixels := func() []float32 { return between(20, 250, 4) }
	v8 := func(classes int, low, high float32, extras int) [][]float32 {
		return each(wideCells, func(s scores) [][]float32 {
			return [][]float32{pixels(), s(classes), between(low, high, extras)}
		})
	}
	v5 := func(count int, box func() []float32) reply {
		return reply{"a": inRows(1, each(count, func(s scores) [][]float32 {
			return [][]float32{box(), s(1), between(0, 1, 80)}
		})...)}
	}
	queries := func(logits func() []float32) reply {
		return reply{
			"logits":     inRows(1, each(100, func(scores) [][]float32 { return [][]float32{logits()} })...),
			"pred_boxes": tensor.Of(between(0.1, 0.9, 400), 1, 100, 4),
		}
	}
	return map[string]reply{
		"yolov8":      {"a": inColumns(1, v8(80, 0, 0, 0)...)},
		"yolov8_pose": {"a": inColumns(1, v8(1, 1, 250, 51)...)},
		"yolov8_obb":  {"a": inColumns(1, v8(60, -math.Pi/4, 3*math.Pi/4, 1)...)},
		"yolov8_seg":  {"a": inColumns(1, v8(80, -2, 2, 32)...), "b": tensor.Of(between(0, 1, 32*4), 1, 32, 2, 2)},
		"yolov5":      v5(3*wideCells, pixels),
		"yolox":       v5(wideCells, func() []float32 { return between(-1, 3, 4) }),
		"rtdetr": {"a": inRows(1, each(300, func(s scores) [][]float32 {
			return [][]float32{between(0.1, 0.9, 4), s(80)}
		})...)},
		"end_to_end": {"a": inRows(1, each(300, func(s scores) [][]float32 {
			return [][]float32{between(0, 99, 2), between(100, 250, 2), s(1), {0}}
		})...)},
		"boxes": {
			"boxes": tensor.Of(between(0, 250, 400), 1, 100, 4), "scores": tensor.Of(between(-9, 9, 300), 1, 100, 3),
		},
		"detr":          queries(func() []float32 { return append(between(-99, 5, 91), between(-2, 30, 1)...) }),
		"rtdetr logits": queries(func() []float32 { return between(-8, -0.5, 80) }),

		"yolov5 decoded":                        v5(wideCells, pixels),
		"yolov8_pose with keypoints: 5":         {"a": inColumns(1, v8(2, 2, 250, 15)...)},
		"yolov8_seg without its prototypes":     {"a": inColumns(1, v8(80, -2, 2, 32)...)},
		"yolov8 with its last two axes swapped": {"a": inRows(1, v8(80, 0, 0, 0)...)},
	}
}

var allFormats = strings.Fields("boxes yolov8 yolov8_pose yolov8_seg yolov8_obb yolov5 yolox detr rtdetr end_to_end")

func TestAReplyOfAnotherFormatIsRefusedByName(t *testing.T) {
	for kind, outputs := range likeAModel() {
		want := strings.TrimSuffix(strings.TrimSuffix(kind, " logits"), " decoded")
		formats := allFormats
		if strings.Contains(want, " ") {
			formats = []string{"yolov8"}
		}
		for _, format := range formats {
			found, err := find(t, wide, "format: "+format, outputs)
			switch {
			case format == want:
				if err != nil || found == "" {
					t.Errorf("%s gives nothing (%v)", kind, err)
				}
			case kind == "yolov8" && format == "yolov8_obb": // only names can tell a last class from an angle
			case err == nil || !strings.HasSuffix(strings.TrimSuffix(err.Error(), "; transpose them"), "like format "+want):
				t.Errorf("%s read as %s: %v", kind, format, err)
			}
		}
	}
}

func TestShapesAloneSuggestAFormat(t *testing.T) {
	for _, c := range []struct {
		keys, want string
		shapes     [][]int
	}{
		{"format: yolov8", "", [][]int{{1, 84, 8400}}},
		{"format: yolov8_seg", "", [][]int{{1, 116, 8400}, {1, 32, 160, 160}}},
		{"format: yolov8, names: coco", "has [1,24,8400]\n", [][]int{{1, 24, 8400}}},
		{"format: yolov8, names: [person]", "like format yolov8_pose", [][]int{{1, 56, 8400}}},
		{"format: yolov8, names: [ship, plane]", "like format yolov8_obb", [][]int{{1, 7, 8400}}},
		{"format: yolov5, names: coco", "like format yolov8_obb", [][]int{{1, 85, 8400}}},
		{"format: yolov8_obb, names: coco", "like format yolov8\n", [][]int{{1, 84, 8400}}},
		{"format: yolov8", "like format yolov8_seg", [][]int{{1, 116, 8400}, {1, 32, 160, 160}}},
		{"format: yolov8", "like format yolox", [][]int{{1, 8400, 85}}},
		{"format: yolov8", "axes swapped", [][]int{{1, 8400, 84}}},
		{"format: rtdetr", "like format yolox", [][]int{{1, 8400, 85}}},
		{"format: yolov8", "for a classifier, write classify", [][]int{{1, 1000}}},
		{"format: yolox", "(K=8400 at 640×640)", [][]int{{1, 3549, 85}}},
		{"format: yolox", "like format yolov5", [][]int{{1, 25200, 85}}},
		{"format: yolox", "like format end_to_end", [][]int{{1, 300, 6}}},
		{"format: end_to_end", "like format rtdetr", [][]int{{1, 300, 84}}},
		{"format: boxes", "K under 1000000", [][]int{{1, 1000000, 4}, {1, 1000000}}},
	} {
		outputs := reply{}
		for i, shape := range c.shapes {
			outputs[string(rune('0'+i))] = tensor.Tensor{DType: tensor.Float32, Shape: shape}
		}
		nms := plantest.Parse(t, "[detect: m, nms: {"+c.keys+"}]").Later[1].Later.(stages.ReplyChecker)
		err := nms.CheckReply(outputs, plan.Image{Width: 640, Height: 640}, 1)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error()+"\n", c.want) {
			t.Errorf("%s with %v: %v", c.keys, c.shapes, err)
		}
	}
}

func TestAModelsOwnNamesRuleFormatsOut(t *testing.T) {
	for values, want := range map[int]string{
		5:  "names in the model's metadata, and the reply has [1,300,5]; it looks like format rtdetr\n",
		57: "has [1,300,57]; it looks like format end_to_end_pose\n",
		58: "has [1,300,58]\n",
	} {
		model := testmodel.Constant(tensor.Of(make([]float32, 300*values), 1, 300, values), tensor.Uint8, 1, 100, 100, 3)
		model.Metadata = map[string]string{"names": "{0: 'person'}"}
		got := mistakeWith(t, model, square+", MODEL, nms: yolov8", 0)
		if !strings.Contains(got+"\n", want) {
			t.Errorf("with %d values: %s", values, got)
		}
	}
}

func TestScoresAndUnitsAreJudged(t *testing.T) {
	one := func(values ...float32) reply { return reply{"a": inColumns(1, values)} }
	noise := slices.Repeat([][]float32{{0.01, 0.01, 0.01, 0.01, 0.01}}, 50)
	for _, c := range []struct {
		keys, want string
		reply
	}{
		{"", "with scores from 0 to 1", one(50, 50, 9, 9, 348)},
		{"", "give score a value outside 0 to 1", one(50, 50, 9, 9, 348)},
		{", classes: [0]", "with a score of -3", one(50, 50, 9, 9, 0.5, -3)},
		{", score: 50", "", one(50, 50, 9, 9, 348)},
		{", score: -1", "", one(50, 50, 9, 9, 2.5, -3)},
		{"", "", one(50, 50, 9, 9, 1.004)},
		{"", "", one(50, 50, 9, 9, float32(math.Inf(1)))},
		{"", "write normalized: true", one(0.5, 0.5, 0.25, 0.25, 0.9)},
		{", normalized: true", "with boxes in pixels", one(50, 50, 9, 9, 0.9)},
		{"", "", reply{"a": inColumns(1, noise...)}},
		{"", "", reply{"a": inColumns(1, slices.Concat([][]float32{{50, 50, 9, 9, 0.9}}, noise)...)}},
	} {
		_, err := find(t, square, "format: yolov8"+c.keys, c.reply)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: %v", c.keys, shown(c.reply["a"]), err)
		}
	}
	// No sample of the reply meets this one.
	candidates := slices.Repeat([][]float32{{50, 50, 9, 9, 0, 0}}, 1000)
	candidates[3] = []float32{50, 50, 9, 9, 7, 0}
	pipeline, it := itemOf(t, 200, 100, square, "nms: yolov8", reply{"a": inColumns(1, candidates...)})
	if err := pipeline.Later[1].Later.(stages.Processor).Start(reference{})(it); err == nil || it.Boxes != nil {
		t.Errorf("it gives %v", it.Boxes)
	}
}

func TestUnusualButSoundRepliesAreRead(t *testing.T) {
	after := func(first []float32, count int, rest ...float32) [][]float32 {
		return append([][]float32{first}, slices.Repeat([][]float32{rest}, count)...)
	}
	for what, c := range map[string]struct {
		keys   string
		output tensor.Tensor
	}{
		"logits": {"yolov8, score: 0", inColumns(1, after([]float32{50, 50, 9, 9, 3.5, -8}, 99, 9, 9, 9, 9, -9, -7)...)},

		"padded": {"end_to_end", inRows(1, after([]float32{9, 9, 50, 50, 0.9, 2}, 99, -1, -1, -1, -1, -1, -1)...)},
		"masked": {"end_to_end", inRows(1, after([]float32{9, 9, 50, 50, 0.9, 2}, 99, 5, 5, 20, 20, -1, 7)...)},
		// In float16 a lone class scores exactly 1, and the anchors of a fourth grid are larger than the picture.
		"one class": {"yolov5", inRows(1, after([]float32{30, 30, 50, 50, 0.9, 1}, 1999, 90, 90, 140, 120, 0, 1)...)},
	} {
		found, err := find(t, square, "format: "+c.keys, reply{"a": c.output})
		if err != nil || strings.Count(found, "[") != 1 {
			t.Errorf("%s gives %q (%v)", what, found, err)
		}
	}
}

func BenchmarkCheckReply(b *testing.B) {
	for kind, outputs := range likeAModel() {
		if format, _, _ := strings.Cut(kind, " logits"); slices.Contains(allFormats, format) {
			pipeline, it := itemOf(b, 200, 100, wide, "nms: "+format, outputs)
			b.Run(kind, func(b *testing.B) {
				for b.Loop() {
					_ = pipeline.Later[1].Later.(stages.ReplyChecker).CheckReply(outputs, it.Image, 1)
				}
			})
		}
	}
}
