package stages_test

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

type reply = map[string]tensor.Tensor

func floats(shape []int, values ...float32) tensor.Tensor { return tensor.Of(values, shape...) }

// reference is an executor that checks each index.
type reference struct{ plan.Executor }

func (reference) Suppress(work *plan.Suppression) ([][]plan.Box, error) { return work.Reference(), nil }

// suppress runs a pipeline's last stage, which must refuse exactly the replies that it says it will.
func suppress(t *testing.T, pipeline *stages.Pipeline, it *stages.Item) error {
	nms := pipeline.Later[1].Later
	foreseen := nms.(stages.ReplyChecker).CheckReply(it.Tensors, it.Image, len(it.Samples))
	err := nms.(stages.Processor).Start(reference{})(it)
	if fmt.Sprint(foreseen) != fmt.Sprint(err) {
		t.Errorf("its check says %v, and then it says %v", foreseen, err)
	}
	return err
}

// find returns the boxes of a reply about a 200×100 frame.
func find(t *testing.T, before, keys string, outputs reply) (string, error) {
	pipeline, it := itemOf(t, 200, 100, before, "nms: {"+keys+"}", outputs)
	if err := suppress(t, pipeline, it); err != nil {
		return "", err
	}
	var found []string
	for _, box := range it.Boxes {
		found = append(found, fmt.Sprintf("%s %.2g %.4g", it.ClassName(box.Class), box.Score, box.Corners))
	}
	return strings.Join(found, ", "), nil
}

const square = "letterbox: {width: 100, height: 100}"

func TestEveryFormatSaysTheSame(t *testing.T) {
	corners := floats([]int{1, 2, 4}, 10, 30, 30, 50, 10, 30, 30, 51)
	logit := float32(math.Log(8))
	const one, both = "1 0.8 [20 10 60 50]", "1 0.8 [20 10 60 50], 1 0.4 [20 10 60 52]"
	for _, c := range []struct {
		keys, want string
		reply
	}{
		{"format: boxes", one, reply{"boxes": corners, "scores": floats([]int{1, 2, 2}, 0.1, 0.8, 0, 0.4)}},
		{"format: boxes", one, reply{
			"0": corners, "1": tensor.Of([]float64{0.8, 0.4}, 1, 2), "2": tensor.Of([]int64{1, 1}, 1, 2),
		}},
		{"format: boxes, normalized: true", "0 0.8 [20 0 200 50]", reply{
			"boxes": floats([]int{1, 1, 4}, 1.5, 0.5, 0.1, 0), "scores": floats([]int{1, 1}, 0.8),
		}},
		{"format: boxes", "", reply{"boxes": floats([]int{1, 0, 4}), "scores": floats([]int{1, 0})}},
		{"format: yolov8", one, reply{"a": floats([]int{1, 6, 2}, 20, 20, 40, 40.5, 20, 20, 20, 21, 0.1, 0, 0.8, 0.4)}},
		{"format: yolov8, iou: 0.96", both, reply{
			"a": floats([]int{1, 6, 2}, 20, 20, 40, 40.5, 20, 20, 20, 21, 0.1, 0, 0.8, 0.4),
		}},
		{"format: yolov5", one, reply{"a": floats([]int{1, 2, 7}, 20, 40, 20, 20, 0.8, 0.1, 1, 70, 40, 20, 20, 0.2, 0, 1)}},
		{"format: end_to_end", both, reply{
			"a": floats([]int{1, 3, 6}, 10, 30, 30, 51, 0.4, 1, 10, 30, 30, 50, 0.8, 1, 0, 0, 0, 0, 0, 0),
		}},
		{"format: detr", one, reply{
			"logits":     floats([]int{1, 2, 3}, 0, logit, 0, 0, 0, logit),
			"pred_boxes": floats([]int{1, 2, 4}, 0.2, 0.4, 0.2, 0.2, 0.7, 0.4, 0.2, 0.2),
		}},
	} {
		if got, err := find(t, square, c.keys, c.reply); err != nil || got != c.want {
			t.Errorf("%s: got %s (%v)", c.keys, got, err)
		}
	}
}

func TestAReplyOfTheWrongShapeIsToldWhatIsExpected(t *testing.T) {
	for keys, want := range map[string]string{
		"format: yolov8, names: coco": `expects one tensor [1,4+C,K] with C=80, the number of names, ` +
			`and the reply has "a" [1,6,2]`,
		"format: yolov5":     "one tensor [1,K,5+C]",
		"format: end_to_end": "one tensor [1,K,6]",
		"format: boxes":      "boxes [1,K,4]",
		"format: detr":       "logits [1,K,C+1] and pred_boxes [1,K,4]",
	} {
		_, err := find(t, square, keys, reply{"a": tensor.Of(make([]float32, 12), 1, 6, 2)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}

func TestDETRsClassesMustMatchTheNames(t *testing.T) {
	names := map[int]string{1: "person", 13: "stop sign", 44: "bottle", 67: "dining table", 90: "toothbrush"}
	for class, name := range names {
		logits := make([]float32, 92)
		logits[class] = 99
		outputs := reply{"logits": tensor.Of(logits, 1, 1, 92), "pred_boxes": floats([]int{1, 1, 4}, 0.5, 0.5, 0.5, 0.5)}
		found, err := find(t, square, "format: detr, names: coco91", outputs)
		if err != nil || !strings.HasPrefix(found, name+" ") {
			t.Errorf("class %d is %s (%v)", class, found, err)
		}
		_, err = find(t, square, "format: detr, names: coco", outputs)
		if err == nil || !strings.Contains(err.Error(), "write names: coco91") {
			t.Errorf("with 80 names: %v", err)
		}
	}
}

func TestClassesAreFilteredAndNamed(t *testing.T) {
	outputs := reply{"a": floats([]int{1, 4, 6},
		0, 0, 1, 1, 0.9, 0, 0, 0, 1, 1, 0.5, 1, 0, 0, 1, 1, 0.2, 2, 0, 0, 1, 1, 0.3, 7)}
	saved := func(text string) string {
		path := filepath.Join(t.TempDir(), "names")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return "names_file: " + path
	}
	for keys, want := range map[string]string{
		"names: coco":                     "person bicycle truck",
		"classes: [1, 2, 7]":              "1 7",
		"max_detections: 1":               "0",
		"score: 0.5":                      "0",
		"class_scores: {0: 0.95, 2: 0.1}": "1 7 2",
		"names: coco, classes: [car, person], class_scores: {car: 0.1, truck: 0.1}": "person car",
		saved("\ufeffcat \r\ndog\r\n\r\n"):                                          "cat dog 7",
		saved("\xff\xfea\x00\n\x00b\x00"):                                           "a b 7",
	} {
		found, err := find(t, "layout: nchw", "format: end_to_end, "+keys, outputs)
		var names []string
		for box := range strings.SplitSeq(found, ", ") {
			names = append(names, strings.Fields(box)[0])
		}
		if got := strings.Join(names, " "); err != nil || got != want {
			t.Errorf("%s: got %s (%v)", keys, got, err)
		}
	}
}

func TestRowsAreMergedInTheFramesPixels(t *testing.T) {
	const halves = "regions: {left: {width: 120, height: 100}, right: {x: 80, width: 120, height: 100}}, flip: vertical"
	// Both see the first object. The second is whole only on the right.
	outputs := reply{"a": floats([]int{2, 2, 6},
		90, 0, 110, 20, 0.5, 0, 110, 50, 120, 70, 0.9, 0, 10, 0, 31, 20, 0.6, 0, 30, 50, 80, 70, 0.7, 0)}
	for keys, want := range map[string]string{
		"":                  "0 0.9 [110 30 120 50], 0 0.7 [110 30 160 50], 0 0.6 [90 80 111 100]",
		"merge_within: 0.8": "0 0.9 [110 30 160 50], 0 0.6 [90 80 111 100]",
	} {
		if got, err := find(t, halves, "format: end_to_end, "+keys, outputs); err != nil || got != want {
			t.Errorf("%s: got %s (%v)", keys, got, err)
		}
	}
}

// The kernels trust a Suppression, so whatever nms takes must lie within its tensors. The reference checks each index.
func FuzzRead(f *testing.F) {
	f.Add([]byte{1, 6, 2}, []byte{}, []byte{})
	f.Add([]byte{1, 2, 4}, []byte{1, 2}, []byte{1, 2})
	f.Add([]byte{1, 2, 3}, []byte{1, 2, 4}, []byte{})
	f.Add([]byte{1, 9, 2}, []byte{1, 3, 2, 2}, []byte{})
	var formats []*stages.Pipeline
	for _, format := range allFormats {
		if format == "yolov8_pose" {
			format += ", keypoints: 1"
		}
		formats = append(formats, plantest.Parse(f, "[detect: m, nms: {score: -1, format: "+format+"}]"))
	}
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		outputs := reply{}
		for place, extents := range [][]byte{first, second, third} {
			dtype, shape, count := plan.DTypes[len(first)*(1+place)%len(plan.DTypes)], []int{}, 1
			for _, extent := range extents[:min(len(extents), 4)] {
				shape, count = append(shape, int(extent%10)), count*int(extent%10)
			}
			if len(extents) > 0 {
				data := slices.Clip(make([]byte, count*dtype.Size()))
				outputs[fmt.Sprint(place)] = tensor.Tensor{DType: dtype, Shape: shape, Data: data}
			}
		}
		isEmpty := func(t tensor.Tensor) bool { return len(t.Data) == 0 }
		hasCandidates := !slices.ContainsFunc(slices.Collect(maps.Values(outputs)), isEmpty)
		for _, pipeline := range formats {
			it := &stages.Item{Image: plan.Image{Width: 16, Height: 16}, Tensors: outputs}
			it.Samples = []tensor.Sample{{Width: 16, Height: 16, ToSource: [6]float64{1, 0, 0, 0, 1, 0}}}
			if suppress(t, pipeline, it) == nil && hasCandidates && len(it.Boxes) == 0 {
				t.Errorf("%s kept nothing of %v", pipeline.Later[1].Summary(), outputs)
			}
		}
	})
}

// Whatever its values, a reply gives an error or finite results.
func FuzzValues(f *testing.F) {
	f.Add(tensor.Of([]float32{8, 8, 3e38, -3e38, 0.9, 0.5, 1e-40, 3e38, 1}).Data)
	f.Add(tensor.Of([]float32{8, 8, 9, 9, 0.9, 0.5, float32(math.NaN()), 0.1, 1}).Data)
	f.Add(tensor.Of([]float32{3e38, 3e38, 1, 1, 0.9, 0.5, 1, 1, 1}).Data)
	pipelines, items := map[string]*stages.Pipeline{}, map[string]*stages.Item{}
	for _, keys := range []string{
		"yolov8_pose, keypoints: 1", "yolov8_obb", "yolov8_obb, normalized: true", "yolov8_seg", "rtdetr",
	} {
		stage := "nms: {score: -1, merge_within: 0.1, format: " + keys + "}"
		pipelines[keys], items[keys] = itemOf(f, 200, 100, leftAndRight, stage, nil)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		values, _ := tensor.Tensor{DType: tensor.Float32, Data: append(slices.Clone(data), make([]byte, 72)...)}.Float32s()
		for keys, pipeline := range pipelines {
			it := *items[keys]
			it.Tensors = reply{"a": inColumns(2, values[:9], values[9:18])}
			switch keys {
			case "yolov8_seg":
				it.Tensors["b"] = tensor.Of(values[:16], 2, 2, 2, 2)
			case "rtdetr":
				it.Tensors = reply{"a": tensor.Of(values[8:18], 2, 1, 5), "b": tensor.Of(values[:8], 2, 1, 4)}
			}
			if pipeline.Later[1].Later.(stages.Processor).Start(reference{})(&it) != nil {
				continue
			}
			text := fmt.Sprint(it.Boxes, shown(it.Tensors["keypoints"]), shown(it.Tensors["corners"]))
			if strings.Contains(text, "NaN") || strings.Contains(text, "Inf") {
				t.Errorf("%s gives %s", keys, text)
			}
			for box := 0; keys == "yolov8_seg" && box < len(it.Boxes); box++ {
				pixelsOf(t, &it, box)
			}
		}
	})
}
