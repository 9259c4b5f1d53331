package stages_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

const tracked = "detect: m, nms: boxes, tracker, "

func selector(t *testing.T, keys string) *stages.Selector {
	return plantest.Selector(t, "["+tracked+"each_box: {"+keys+"}]")
}

var ofFullHD = stages.Binding{Format: plantest.Format("nv12", 1920, 1080), Fuse: true}

// seen returns a frame with a box for each track, of which the first scores best.
func seen(at time.Duration, ids ...int64) *stages.Item {
	it := &stages.Item{Clock: stages.Clock{Played: at}, Tracks: slices.Sorted(slices.Values(ids))}
	it.Tensors = map[string]tensor.Tensor{"ids": tensor.Of(ids, len(ids))}
	for i := range ids {
		it.Boxes = append(it.Boxes, plan.Box{Corners: [4]float32{0, 0, 50, 50}, Score: -float32(i)})
	}
	return it
}

func wantRows(t *testing.T, s *stages.Selector, it *stages.Item, want ...int32) stages.Selection {
	t.Helper()
	chosen := s.Select(it, ofFullHD)
	if !slices.Equal(chosen.Rows, want) {
		t.Fatalf("at %s it took %v, not %v", it.Clock.Played, chosen.Rows, want)
	}
	return chosen
}

func TestCropsAreRoundedOutwardsAndClipped(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for _, c := range []struct {
		keys      string
		box, want [4]float32
	}{
		{"", [4]float32{10.9, 20.1, 30.1, 40}, [4]float32{10, 20, 31, 40}},
		{"", [4]float32{-5, 1000, 1e30, 2000}, [4]float32{0, 1000, 1920, 1080}},
		{"margin: 0.25", [4]float32{100, 10, 140, 90}, [4]float32{90, 0, 150, 110}},
		{"", [4]float32{10, 10, 11, 90}, [4]float32{}},
		{"min_size: 1", [4]float32{10, 10, 11, 90}, [4]float32{10, 10, 11, 90}},
		{"", [4]float32{90, 90, 10, 10}, [4]float32{}},
		{"", [4]float32{2000, 0, 2100, 50}, [4]float32{}},
		{"", [4]float32{nan, 0, 50, 50}, [4]float32{}},
		{"", [4]float32{inf, 0, inf, 50}, [4]float32{}},
	} {
		it := &stages.Item{Boxes: []plan.Box{{Corners: c.box}}}
		var got [4]float32
		for _, bound := range selector(t, "pipeline: jpeg, "+c.keys).Select(it, ofFullHD).Plans {
			got = bound.Rows[0].Shown
		}
		if got != c.want {
			t.Errorf("%v with %q became %v", c.box, c.keys, got)
		}
	}
}

func TestEachNewTrackGetsOneTurn(t *testing.T) {
	s := selector(t, "pipeline: jpeg, when: new_track, max_boxes: 2, min_size: 20")
	first := seen(0, 7, 3, 5, 9)
	first.Boxes[0].Corners[2] = 10
	if chosen := wantRows(t, s, first, 1, 2); chosen.Surplus != 1 {
		t.Errorf("%d boxes count as left out", chosen.Surplus)
	}
	lost := wantRows(t, s, seen(1, 7, 3, 5, 9), 0, 3)
	wantRows(t, s, seen(2, 7, 3, 5, 9))
	lost.Undo()
	wantRows(t, s, seen(3, 7, 3, 5, 9), 0, 3)

	hidden := seen(4)
	hidden.Tracks = []int64{3}
	wantRows(t, s, hidden)
	wantRows(t, s, seen(time.Hour, 3, 5), 1) // 5 has been forgotten, as a tracker never brings it back
}

func TestTracksThatHaveWaitedLongestComeFirst(t *testing.T) {
	s := selector(t, "pipeline: jpeg, when: 2s, max_boxes: 1")
	for second, want := range [][]int32{{0}, {1}, {2}, {0}, {1}, {2}} {
		wantRows(t, s, seen(time.Duration(second)*time.Second, 1, 2, 3), want...)
	}
	wantRows(t, s, seen(6900*time.Millisecond, 3))
	wantRows(t, s, seen(7*time.Second, 3), 0)
}

func TestMaxBoxesTakesTheBest(t *testing.T) {
	it := seen(0, 1, 2, 3)
	it.Boxes[2].Score = 1
	s := selector(t, "pipeline: jpeg, max_boxes: 2")
	wantRows(t, s, it, 0, 2)
	wantRows(t, s, it, 0, 2)
}

func TestAThinBoxCostsNoMoreThanItsResult(t *testing.T) {
	it := &stages.Item{Boxes: []plan.Box{{Corners: [4]float32{7, 9, 9, 1009}}}}
	for _, fuse := range []bool{true, false} {
		chosen := selector(t, "pipeline: imagenet").Select(it, stages.Binding{Format: ofFullHD.Format, Fuse: fuse})
		if len(chosen.Plans) != 1 || len(chosen.Plans[0].Steps) != 1 || chosen.Plans[0].Bytes() != 224*224*3*4 {
			t.Errorf("with fuse %v it made %v (%v)", fuse, chosen.Plans, chosen.Cause)
		}
	}
}

func TestACropThatDoesNotFitMakesRoomForAnother(t *testing.T) {
	for inner, cause := range map[string]string{
		"[center_crop: {width: 40, height: 40}]": "a crop of 2x1000: pipeline:1:",
		"[resize: {short_side: 256}, jpeg]":      "over the limit of 16384 pixels",
	} {
		it := seen(0, 1, 2)
		it.Boxes[0].Corners = [4]float32{0, 0, 2, 1000}
		chosen := wantRows(t, selector(t, "max_boxes: 1, pipeline: "+inner), it, 1)
		if chosen.Unfit != 1 || !strings.Contains(fmt.Sprint(chosen.Cause), cause) {
			t.Errorf("%s: %d did not fit: %v", inner, chosen.Unfit, chosen.Cause)
		}
	}
}

func TestCropsHaveTheStreamsSquarePixels(t *testing.T) {
	outer := plantest.Parse(t, "["+tracked+"each_box: {pipeline: jpeg}]").WithSquarePixels(2)
	chosen := outer.Later[3].Later.(stages.Cropper).Selector(outer).Select(seen(0, 1), ofFullHD)
	if out := chosen.Plans[0].Output(); out.Width != 100 || out.Height != 50 {
		t.Errorf("a box of 50x50 wide pixels became %v", out)
	}
}

func TestMistakesWithCropsAndPictures(t *testing.T) {
	each := func(keys string) string { return "[detect: m, nms: boxes, each_box: {" + keys + "}]" }
	for text, want := range map[string]string{
		"[each_box: {pipeline: jpeg}]":                     "put nms before it",
		each(""):                                           "pipeline is missing",
		each("pipeline: jpeg, when: new_track"):            "put tracker before it",
		each("pipeline: jpeg, when: 2"):                    "when must be always, new_track, or a time",
		each("pipeline: jpeg, when: -1s"):                  "when must be",
		each("pipeline: jpeg, as: masks"):                  "messages have a tensor of this name",
		each("pipeline: jpeg, as: a.b"):                    "as must be",
		each("pipeline: []"):                               "crops differ in size",
		each("pipeline: [resize: {short_side: 9}]"):        "crops differ in size",
		each("pipeline: [tile: {columns: 2, rows: 2}]"):    "tile works on whole frames",
		each("pipeline: [yolo, " + tracked + "]"):          "tracker works on whole frames",
		each("pipeline: [zones]"):                          "zones works on whole frames",
		"&a [each_box: {pipeline: *a}]":                    "each_box works on whole frames",
		each("pipeline: yolo, max_boxes: 256"):             "lower max_boxes",
		each("pipeline: [imagenet, jpeg]"):                 "gets float32 in rgb; remove or change to_dtype",
		each("pipeline: jpeg}, each_box: {pipeline: yolo"): "an earlier each_box",
		"[to_dtype: float32, flip: vertical, jpeg]":        "1:2: jpeg takes uint8",
		"[to_dtype: float32, convert_color: hsv, jpeg]":    "gets float32 in hsv",
		"[jpeg, flip: vertical]":                           "which jpeg has used up",
		"[jpeg: 0]":                                        "quality must be from 1 to 100",

		each("pipeline: [yolo, detect: n, nms: {format: boxes, encoding: json}]"): "remove encoding here",
	} {
		node, err := strict.Parse("p", []byte(text))
		if err != nil {
			t.Fatal(text, err)
		}
		if stages.Parse(node, nil) != nil || !strings.Contains(fmt.Sprint(node.Err()), want) {
			t.Errorf("%s: got %v, want %q", text, node.Err(), want)
		}
	}
}

func TestAllOfEachBoxIsInItsFingerprint(t *testing.T) {
	known := map[string]string{}
	for _, keys := range []string{
		"jpeg", "[jpeg: 50]", "[flip: vertical, jpeg]", "yolo", "[yolo, detect: a]", "[yolo, detect: b]",
		"jpeg, as: a", "jpeg, when: 1s", "jpeg, margin: 1", "jpeg, min_size: 3", "jpeg, max_boxes: 3",
	} {
		encoded, err := json.Marshal(plantest.Parse(t, "["+tracked+"each_box: {pipeline: "+keys+"}]").Later)
		if other, repeated := known[string(encoded)]; repeated || err != nil {
			t.Errorf("%s is taken for %s (%v)", keys, other, err)
		}
		known[string(encoded)] = keys
	}
}

func TestTheCropsPlanIsDescribed(t *testing.T) {
	const want = `each_box: as kind, when always, up to 64 boxes
  pass 1: yuv_to_rgb + crop + resize + center_crop + to_dtype + normalize + layout -> float32[N,3,224,224] nchw
  detect: k
each_box: as crop, when 1s, up to 64 boxes
  pass 1: yuv_to_rgb + crop -> uint8 images of several sizes
  jpeg: quality 85`
	lines := plantest.Parse(t, "["+tracked+"each_box: {as: kind, pipeline: [imagenet, detect: k]}, "+
		"each_box: {when: 1s, pipeline: jpeg}]").DescribeLater(true)
	if got := strings.Join(lines[len(lines)-6:], "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
}
