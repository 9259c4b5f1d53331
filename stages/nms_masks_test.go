package stages_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// pixelsOf returns a box's mask, column by column.
func pixelsOf(t *testing.T, it *stages.Item, box int) (pixels []bool) {
	runs, _ := tensor.Values[int32](rows.Split(it.Tensors, "masks")[box])
	for i, run := range runs {
		pixels = append(pixels, slices.Repeat([]bool{i%2 == 1}, int(run))...)
	}
	if len(pixels) != 200*100 || slices.Contains(runs[1:], 0) {
		t.Fatalf("the runs are %v", runs)
	}
	return pixels
}

// logitAt interpolates a weighted sum of prototypes of 12×8 cells.
func logitAt(prototypes, weights []float32, u, v float64) (logit float64) {
	u, v = min(max(u-0.5, 0), 11), min(max(v-0.5, 0), 7)
	for i, value := range prototypes {
		x, y := float64(i%12), float64(i/12%8)
		logit += float64(weights[i/96]*value) * max(1-math.Abs(u-x), 0) * max(1-math.Abs(v-y), 0)
	}
	return logit
}

func TestAMaskIsWhereItsLogitIsPositive(t *testing.T) {
	const planes = 5
	for seed, before := range []string{
		"resize: {width: 48, height: 32}",
		"resize: {width: 48, height: 32}, flip: horizontal, flip: vertical",
		"crop: {x: 20, y: 30, width: 9, height: 6}, resize: {width: 48, height: 32}",
		"crop: {x: 70, y: 30, width: 48, height: 32}, affine: {matrix: [0.8, -0.6, 14.4, 0.6, 0.8, -11.2]}",
	} {
		r := rand.New(rand.NewPCG(uint64(seed), 3))
		coarse := func(count int) (values []float32) { // which float16 holds exactly
			for range count {
				values = append(values, float32(r.IntN(64)-32)/16)
			}
			return values
		}
		prototypes, weights := coarse(planes*8*12), [][]float32{coarse(planes), coarse(planes)}
		head := inColumns(1, append([]float32{20.25, 14.25, 21, 13, 0.75, 0}, weights[0]...),
			append([]float32{24, 16, 60, 60, 0, 0.5}, weights[1]...))
		for _, outputs := range inEachType(reply{"b": head, "a": tensor.Of(prototypes, 1, planes, 8, 12)}) {
			it := results(t, before, "nms: yolov8_seg", outputs)
			m := it.Samples[0].ToSource
			for box := range weights {
				inside, c := 0, it.Boxes[box].Corners
				for i, got := range pixelsOf(t, it, box) {
					x, y := float64(i/100)+0.5, float64(i%100)+0.5
					u := (m[4]*(x-m[2]) - m[1]*(y-m[5])) / (m[0]*m[4] - m[1]*m[3]) / 4
					v := (m[0]*(y-m[5]) - m[3]*(x-m[2])) / (m[0]*m[4] - m[1]*m[3]) / 4
					margin := min(x-float64(c[0]), y-float64(c[1]), float64(c[2])-x, float64(c[3])-y, u, v, 12-u, 8-v)
					if margin > 0 {
						margin = min(margin, logitAt(prototypes, weights[box], u, v))
					}
					if got != (margin > 0) && math.Abs(margin) > 1e-4 {
						t.Fatalf("%s: mask %d is %v at %v, %v", before, box, got, x, y)
					}
					if got {
						inside++
					}
				}
				if inside == 0 {
					t.Errorf("%s: mask %d is empty", before, box)
				}
			}
		}
	}
}

func TestMasksFollowTheirBoxesThroughTheMerge(t *testing.T) {
	// The edge of each region cuts the object. The left sees its upper half, and the right all of its part.
	outputs := reply{
		"output0": inColumns(2, []float32{90, 50, 60, 40, 0.9, 1}, []float32{35, 50, 70, 40, 0.8, -1}),
		"output1": floats([]int{2, 1, 2, 1}, 1, -1, -1, -1),
	}
	upper, right := plan.Box{Corners: [4]float32{60, 30, 120, 50}}, plan.Box{Corners: [4]float32{80, 30, 150, 70}}
	for keys, want := range map[string][][]plan.Box{
		"iou: 0.7": {{upper}, {right}}, "iou: 0.3": {{upper}}, "merge_within: 0.5": {{upper, right}},
	} {
		it := results(t, leftAndRight, "nms: {format: yolov8_seg, "+keys+"}", outputs)
		if len(it.Boxes) != len(want) {
			t.Fatalf("%s: got %v", keys, it.Boxes)
		}
		for box, parts := range want {
			for i, got := range pixelsOf(t, it, box) {
				x, y := float32(i/100), float32(i%100)
				pixel := plan.Box{Corners: [4]float32{x, y, x + 1, y + 1}}
				if got != slices.ContainsFunc(parts, func(part plan.Box) bool { return part.Overlap(&pixel) > 0 }) {
					t.Fatalf("%s: mask %d is %v at %v, %v", keys, box, got, x, y)
				}
			}
		}
	}
}

// hugeMasks returns a reply whose boxes all fill a 4K frame, and whose prototypes are the same.
func hugeMasks(t testing.TB, boxes, planes int, value func(x, y int) float32) (*stages.Pipeline, *stages.Item) {
	prototypes := make([]float32, planes*160*160)
	for i := range prototypes {
		prototypes[i] = value(i%160, i/160%160)
	}
	candidate := append([]float32{320, 320, 640, 640, 0.9}, slices.Repeat([]float32{1}, planes)...)
	const stage = "nms: {format: yolov8_seg, iou: 1, max_detections: 3000}"
	return itemOf(t, 3840, 2160, "resize: {width: 640, height: 640}", stage, reply{
		"0": inColumns(1, slices.Repeat([][]float32{candidate}, boxes)...), "1": tensor.Of(prototypes, 1, planes, 160, 160),
	})
}

func disc(x, y int) float32 { return float32(80*80 - (x-80)*(x-80) - (y-80)*(y-80)) }

func TestAFramesMasksAreBounded(t *testing.T) {
	pipeline, it := hugeMasks(t, 1000, 32, disc)
	if err := pipeline.Later[1].Later.(stages.Processor).Start(reference{})(it); err == nil ||
		!strings.Contains(err.Error(), "the limit for a frame is 1073741824; raise score, or lower max_detections") {
		t.Errorf("too many: %v", err)
	}
	pipeline, it = hugeMasks(t, 300, 1, func(_, y int) float32 { return float32(y%2) - 0.5 })
	if err := pipeline.Later[1].Later.(stages.Processor).Start(reference{})(it); err == nil ||
		!strings.Contains(err.Error(), "more than 8388608 runs") || len(it.Tensors) != 2 {
		t.Errorf("too ragged: %v", err)
	}
}

func BenchmarkHugeMasks(b *testing.B) {
	pipeline, it := hugeMasks(b, 300, 32, disc)
	process := pipeline.Later[1].Later.(stages.Processor).Start(reference{})
	for b.Loop() {
		next := *it
		if err := process(&next); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(len(next.Tensors["masks"].Data)), "bytes")
	}
}
