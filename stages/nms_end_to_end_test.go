package stages_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/streamd-io/streamd/tensor"
)

func TestPickedBoxesGiveWhatTheirRawHeadsDo(t *testing.T) {
	prototypes := tensor.Of([]float32{1, -1, 1, -1, 1, 1, -1, -1}, 1, 2, 2, 2)
	corners, centre := []float32{30, 40, 70, 60}, []float32{50, 50, 40, 20}
	for _, c := range []struct {
		suffix, keys, gains string
		box, further        []float32
	}{
		{"pose", ", keypoints: 2", "keypoints", corners, []float32{35, 45, 0.5, 60, 55, 0.25}},
		{"pose", ", keypoints: 2, keypoint_values: 2", "keypoints", corners, []float32{35, 45, 60, 55}},
		{"obb", "", "corners", centre, []float32{math.Pi / 6}},
		{"seg", "", "masks", corners, []float32{1, 0.5}},
	} {
		picked := append(append(c.box, 0.75, 1), c.further...)
		raw := reply{"output0": inColumns(1, append(append(centre, 0, 0.75), c.further...))}
		twice := reply{"output0": inRows(1, picked, make([]float32, len(picked)), picked)}
		if c.suffix == "seg" {
			raw["output1"], twice["output1"] = prototypes, prototypes
		}
		describe := func(format string, outputs reply) (int, string) {
			it := results(t, square, "nms: {format: "+format+c.suffix+c.keys+"}", outputs)
			count, gained := len(it.Boxes), it.Tensors[c.gains]
			it.Keep([]int{count - 1})
			box := it.Boxes[0]
			if len(gained.Data) == 0 {
				t.Errorf("%s%s gives no %s", format, c.suffix, c.gains)
			}
			return count, fmt.Sprint(box.Class, box.Score, box.Corners, shown(it.Tensors[c.gains]))
		}
		_, want := describe("yolov8_", raw)
		if count, got := describe("end_to_end_", twice); count != 2 || got != want {
			t.Errorf("%s%s gives %d boxes like %s, want 2 like %s", c.suffix, c.keys, count, got, want)
		}
	}
}

func TestKeypointsWithNoScoreCountAsSeen(t *testing.T) {
	it := results(t, square, "nms: {format: yolov8_pose, keypoints: 2, keypoint_values: 2}",
		reply{"a": inColumns(1, []float32{50, 50, 40, 20, 0.9, 35, 45, 60, 55})})
	if got := shown(it.Tensors["keypoints"]); got != "[1 2 3] [70 40 1 120 60 1]" {
		t.Errorf("got %s", got)
	}
}

func TestRTDETRsPickedBoxesAreCentredFractions(t *testing.T) {
	outputs := reply{"output0": inRows(1, []float32{0.25, 0.5, 0.25, 0.5, 0.75, 7}, []float32{0.5, 0.5, 1, 1, 0.125, 0})}
	got, err := find(t, "resize: {width: 64, height: 48}", "format: end_to_end_rtdetr", outputs)
	if want := "7 0.75 [25 25 75 75]"; err != nil || got != want {
		t.Errorf("got %s (%v)", got, err)
	}
}
