package stages_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/x448/float16"

	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// itemOf returns a pipeline, and its item for a frame of a size.
func itemOf(t testing.TB, width, height int, before, last string, outputs reply) (*stages.Pipeline, *stages.Item) {
	pipeline := plantest.Parse(t, "["+before+", detect: m, "+last+"]")
	bound, err := pipeline.Bind(stages.Binding{Format: plantest.Format("rgb24", width, height), Fuse: true})
	if err != nil {
		t.Fatal(err)
	}
	it := &stages.Item{Image: bound.Output(), Tensors: outputs}
	for _, row := range bound.Rows {
		it.Samples = append(it.Samples, tensor.Sample{Width: width, Height: height, ToSource: row.ToSource})
	}
	return pipeline, it
}

// results returns what a stage makes of a reply about a 200×100 frame, once that reply's memory has been used again.
func results(t *testing.T, before, last string, outputs reply) *stages.Item {
	t.Helper()
	lent := reply{}
	for name, each := range outputs {
		each.Data = slices.Clone(each.Data)
		lent[name] = each
	}
	pipeline, it := itemOf(t, 200, 100, before, last, lent)
	if err := suppress(t, pipeline, it); err != nil {
		t.Fatal(err)
	}
	for _, each := range lent {
		clear(each.Data)
	}
	return it
}

func shown(t tensor.Tensor) string {
	if values, err := t.Float32s(); err == nil {
		for i := range values {
			values[i] = float32(math.Round(float64(values[i])*1000)/1000) + 0
		}
		return fmt.Sprint(t.Shape, values)
	}
	values, _ := tensor.Values[int32](t)
	return fmt.Sprint(t.Shape, values)
}

// inRows makes [N,K,V] of candidates, which the rows share equally.
func inRows(rows int, candidates ...[]float32) tensor.Tensor {
	return tensor.Of(slices.Concat(candidates...), rows, len(candidates)/rows, len(candidates[0]))
}

// inColumns makes [N,V,K].
func inColumns(rows int, candidates ...[]float32) tensor.Tensor {
	var values []float32
	for row := range slices.Chunk(candidates, len(candidates)/rows) {
		for value := range row[0] {
			for _, candidate := range row {
				values = append(values, candidate[value])
			}
		}
	}
	return tensor.Of(values, rows, len(candidates[0]), len(candidates)/rows)
}

// inEachType gives a reply of float32 as float16 and float64 too.
func inEachType(outputs reply) []reply {
	narrow, wide := reply{}, reply{}
	for name, t := range outputs {
		values, _ := t.Float32s()
		halves, doubles := make([]uint16, len(values)), make([]float64, len(values))
		for i, value := range values {
			halves[i], doubles[i] = float16.Fromfloat32(value).Bits(), float64(value)
		}
		narrow[name] = tensor.Tensor{DType: tensor.Float16, Shape: t.Shape, Data: tensor.Of(halves).Data}
		wide[name] = tensor.Of(doubles, t.Shape...)
	}
	return []reply{outputs, narrow, wide}
}

const leftAndRight = "regions: {left: {width: 120, height: 100}, right: {x: 80, width: 120, height: 100}}"

func TestYOLOXsBoxesLieOnItsGrids(t *testing.T) {
	const count = 8*4 + 4*2 + 2*1
	values := make([]float32, count*7)
	copy(values[(2*8+3)*7:], []float32{0.5, -0.25, 0, math.Ln2, 0.9, 0.1, 1})
	copy(values[(32+4+1)*7:], []float32{0, 0, 0, 0, 0.8, 1, 0})
	copy(values[(40+1)*7:], []float32{0.5, 0.5, 0, 0, 0.7, 0.5, 0})
	for _, outputs := range inEachType(reply{"a": floats([]int{1, count, 7}, values...)}) {
		got, err := find(t, "crop: {x: 8, width: 64, height: 32}", "format: yolox", outputs)
		got = strings.ReplaceAll(got, "5.998", "6") // float16's logarithm
		if want := "1 0.9 [32 6 40 22], 0 0.8 [16 8 32 24], 0 0.35 [40 0 72 32]"; err != nil || got != want {
			t.Errorf("got %s (%v)", got, err)
		}
	}
}

func TestRTDETRSuppressesNothing(t *testing.T) {
	outputs := reply{"output0": inRows(1,
		[]float32{0.25, 0.5, 0.25, 0.5, 0.5, 0.375}, []float32{0.25, 0.5, 0.25, 0.5, 0.75, 0},
		[]float32{0.5, 0.5, 1, 1, 0, 0},
	)}
	for _, outputs := range inEachType(outputs) {
		got, err := find(t, "resize: {width: 64, height: 48}", "format: rtdetr", outputs)
		if want := "0 0.75 [25 25 75 75], 0 0.5 [25 25 75 75]"; err != nil || got != want {
			t.Errorf("got %s (%v)", got, err)
		}
	}
}

func TestRTDETRsLogitsGiveTheBestOfAllPairs(t *testing.T) {
	type pair struct{ query, class int }
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 1))
		queries, classes, score := 1+r.IntN(30), []int{1, 3, 5, 20}[r.IntN(4)], []float64{0, 0.3, 0.9}[r.IntN(3)]
		var logits, boxes []float32
		var pairs []pair
		for query := range queries {
			boxes = append(boxes, 0.5, 0.5, float32(query+1)/100, 0.5)
			for class := range classes {
				logits, pairs = append(logits, float32(r.IntN(64)-40)/8), append(pairs, pair{query, class})
			}
		}
		sigmoid := func(p pair) float64 { return 1 / (1 + math.Exp(-float64(logits[p.query*classes+p.class]))) }
		slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(sigmoid(b), sigmoid(a)) })
		var want []string
		for _, p := range pairs[:queries] {
			if sigmoid(p) > score && p.class <= 2 {
				want = append(want, fmt.Sprintf("%d %.2g [%d 25 %d 75]", p.class, sigmoid(p), 99-p.query, 101+p.query))
			}
		}
		names := [][2]string{{"logits", "pred_boxes"}, {"0", "1"}, {"1", "0"}, {"z", "a"}}[seed%4]
		outputs := reply{names[0]: tensor.Of(logits, 1, queries, classes), names[1]: tensor.Of(boxes, 1, queries, 4)}
		keys := fmt.Sprintf("format: rtdetr, score: %v, classes: [0, 1, 2]", score)
		if got, err := find(t, "layout: nchw", keys, outputs); err != nil || got != strings.Join(want, ", ") {
			t.Errorf("%d: got %s (%v)\nwant %s", seed, got, err, want)
		}
	}
}

func TestKeypointsFollowTheirBoxIntoTheFrame(t *testing.T) {
	nan := float32(math.NaN())
	outputs := reply{"a": inColumns(2,
		[]float32{100, 20, 20, 20, 0.5, 1, 1, 1, 2, 2, 1}, []float32{20, 50, 10, 10, 0.625, 15, 45, 0.5, -5, 101, 0.25},
		[]float32{20, 20, 20, 20, 0.375, 3, 3, 1, 4, 4, 1}, []float32{20, 21, 20, 20, 0.75, 10, 30, 1, nan, 1, 1},
	)}
	for _, outputs := range inEachType(outputs) {
		it := results(t, leftAndRight+", flip: vertical", "nms: {format: yolov8_pose, keypoints: 2}", outputs)
		if got := shown(it.Tensors["keypoints"]); got != "[2 2 3] [90 70 1 0 0 0 15 55 0.5 0 0 0.25]" {
			t.Errorf("got %s for %v", got, it.Boxes)
		}
	}
	it := results(t, square, "nms: {format: yolov8_pose, keypoints: 1, normalized: true}",
		reply{"a": inColumns(1, []float32{0.5, 0.5, 0.25, 0.25, 1, 0.25, 0.5, 0.75})})
	if got := shown(it.Tensors["keypoints"]); got != "[1 1 3] [50 50 0.75]" {
		t.Errorf("from fractions: %s", got)
	}
}

func TestOrientedBoxesHaveCorners(t *testing.T) {
	turn := float32(math.Atan2(3, 4))
	for keys, candidate := range map[string][]float32{
		"normalized: false": {50, 25, 20, 10, 0.9, turn}, "normalized: true": {0.5, 0.5, 0.2, 0.2, 0.9, turn},
	} {
		it := results(t, "resize: {width: 100, height: 50}", "nms: {format: yolov8_obb, "+keys+"}",
			reply{"a": inColumns(1, candidate)})
		got := fmt.Sprintf("%s %.4g", shown(it.Tensors["corners"]), it.Boxes[0].Corners)
		if got != "[1 4 2] [110 70 122 54 90 30 78 46] [78 30 122 70]" {
			t.Errorf("%s: %s", keys, got)
		}
	}
}

// probIoU is the paper's formula, for a centre, a size, scores and an angle.
func probIoU(first, second []float32) float64 {
	var a, b, c [2]float64
	for i, box := range [][]float32{first, second} {
		sin, cos := math.Sincos(float64(box[len(box)-1]))
		w, h := float64(box[2]*box[2])/12, float64(box[3]*box[3])/12
		a[i], b[i], c[i] = w*cos*cos+h*sin*sin, w*sin*sin+h*cos*cos, (w-h)*cos*sin
	}
	dx, dy, sa, sb, sc := float64(first[0]-second[0]), float64(first[1]-second[1]), a[0]+a[1], b[0]+b[1], c[0]+c[1]
	distance := (sa*dy*dy+sb*dx*dx-2*sc*dx*dy)/(sa*sb-sc*sc)/4 +
		math.Log((sa*sb-sc*sc)/(4*math.Sqrt((a[0]*b[0]-c[0]*c[0])*(a[1]*b[1]-c[1]*c[1]))))/2
	return 1 - math.Sqrt(1-math.Exp(-distance))
}

func TestOrientedBoxesAreSuppressedByProbIoU(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 2))
		iou, agnostic := []float64{0.1, 0.45, 0.7}[r.IntN(3)], r.IntN(2) == 0
		var candidates [][]float32
		var want, got []int32
		for i := range 150 {
			next := []float32{100 * r.Float32(), 60 * r.Float32(), 8 + 40*r.Float32(), 8 + 20*r.Float32(), 0, 0, 3 * r.Float32()}
			next[4+i%2] = 1 - float32(i)/300
			isFree := true
			for j, better := range candidates {
				isFree = isFree && (!agnostic && i%2 != j%2 || probIoU(better, next) <= iou)
			}
			if candidates = append(candidates, next); isFree && len(want) < 60 {
				want = append(want, int32(i))
			}
		}
		keys := fmt.Sprintf("nms: {format: yolov8_obb, iou: %v, agnostic: %v, max_detections: 60}", iou, agnostic)
		for _, box := range results(t, square, keys, reply{"a": inColumns(1, candidates...)}).Boxes {
			got = append(got, box.Index)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d: kept %v\nwant %v", seed, got, want)
		}
	}
	// The two arms of a cross have the same upright box. Both rows see the first arm.
	outputs := reply{"a": inColumns(2,
		[]float32{100, 50, 30, 4, 0.9, math.Pi / 4}, []float32{0, 0, 0, 0, 0, 0},
		[]float32{20, 50, 30, 4, 0.8, math.Pi / 4}, []float32{20, 50, 30, 4, 0.7, -math.Pi / 4},
	)}
	if got, err := find(t, leftAndRight, "format: yolov8_obb", outputs); strings.Count(got, "[") != 2 ||
		!strings.Contains(got, "0 0.7 ") {
		t.Errorf("across rows: %s (%v)", got, err)
	}
}

func TestFurtherTensorsFollowTheirBoxes(t *testing.T) {
	boxes := inRows(2,
		[]float32{90, 0, 110, 20}, []float32{0, 0, 9, 9}, []float32{50, 50, 60, 60}, []float32{10, 0, 30, 20})
	scores, ages := floats([]int{2, 2}, 0.5, 0.6, 0.1, 0.7), tensor.Of([]int32{10, 11, 12, 13}, 2, 2)
	embeddings := floats([]int{2, 2, 1, 2}, 0, 1, 2, 3, 4, 5, 6, 7)
	it := results(t, leftAndRight, "nms: boxes", reply{
		"boxes": boxes, "scores": scores, "ages": ages, "embeddings": embeddings,
		"loss": floats([]int{2, 3}, 1, 2, 3, 4, 5, 6),
	})
	got := fmt.Sprint(len(it.Tensors), " ", shown(it.Tensors["ages"]), " ", shown(it.Tensors["embeddings"]))
	if got != "2 [2] [13 11] [2 1 2] [6 7 2 3]" {
		t.Errorf("got %s", got)
	}
	outputs := reply{"a": floats([]int{1, 1, 2}, 9, -9), "b": floats([]int{1, 1, 4}, 0.5, 0.5, 0.25, 0.25)}
	if _, err := find(t, square, "format: boxes", outputs); err == nil || !strings.Contains(err.Error(), "detr") {
		t.Errorf("logits and fractions: %v", err)
	}
	it = results(t, leftAndRight, "nms: {format: boxes, agnostic: true}",
		reply{"dets": boxes, "conf": scores, "cls": ages, "e": embeddings})
	if len(it.Tensors) != 1 || it.Boxes[0].Class != 13 || shown(it.Tensors["e"]) != "[2 1 2] [6 7 2 3]" {
		t.Errorf("by their shapes: %v and %v", it.Boxes, it.Tensors)
	}
}

func TestWithNoBoxesTheTensorsAreEmpty(t *testing.T) {
	for _, count := range []int{0, 3} {
		for format, c := range map[string]struct {
			want   string
			shapes map[string][]int
		}{
			"yolov8_pose": {"map[keypoints:[0 17 3]]", map[string][]int{"a": {1, 56, count}}},
			"yolov8_obb":  {"map[corners:[0 4 2]]", map[string][]int{"a": {1, 6, count}}},
			"yolov8_seg":  {"map[masks:[0] masks.lengths:[0]]", map[string][]int{"b": {1, 37, count}, "a": {1, 32, 4, 4}}},
			"boxes":       {"map[2:[0 7]]", map[string][]int{"0": {1, count, 4}, "1": {1, count}, "2": {1, count, 7}}},
		} {
			it, got := results(t, square, "nms: "+format, zeros(c.shapes)), map[string][]int{}
			for name, each := range it.Tensors {
				got[name] = each.Shape
			}
			if it.Boxes == nil || len(it.Boxes) > 0 || fmt.Sprint(got) != c.want {
				t.Errorf("%s: got %v and %v", format, it.Boxes, got)
			}
		}
	}
}

func zeros(shapes map[string][]int) reply {
	outputs := reply{}
	for name, shape := range shapes {
		count := 1
		for _, extent := range shape {
			count *= extent
		}
		outputs[name] = tensor.Of(make([]float32, count), shape...)
	}
	return outputs
}
