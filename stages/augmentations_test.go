package stages_test

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// drawsOf returns what the first random stage records for many samples of a size.
func drawsOf(t *testing.T, chain string, width, height int) (draws []map[string]any) {
	t.Helper()
	pipeline := plantest.Parse(t, chain)
	for index := range int64(1000) {
		binding := stages.Binding{Format: plantest.Format("gray", width, height), Fuse: true, Index: index}
		draws = append(draws, bind(t, pipeline, binding).Rows[0].Drawn[0])
	}
	return draws
}

func TestEveryPlaceAndSizeIsDrawnEquallyOften(t *testing.T) {
	for chain, want := range map[string]string{
		"random_crop: {width: 18, height: 10}":                          "x 0 1 2, y 0",
		"random_crop: {width: 20, height: 10, padding: 1}":              "x -1 0 1, y -1 0 1",
		"random_crop: {width: 20, height: 10, padding: [1, 0]}":         "x -1 0 1, y 0",
		"random_crop: {width: 20, height: 10, padding: [1, 2, 0, 1]}":   "x -1 0, y -2 -1 0 1",
		"random_crop: {width: 22, height: 9, pad_if_needed: true}":      "x -2 -1 0, y 0 1",
		"random_short_side: {range: [4, 6]}":                            "width 8 10 12, height 4 5 6",
		"random_short_side: {min_size: [4, 9, 30], max_size: 25}":       "width 8 18 25, height 4 9 12",
		"random_short_side: {range: [7, 7], max_size: 1, filter: area}": "width 1, height 1",
	} {
		draws := drawsOf(t, chain, 20, 10)
		for part := range strings.SplitSeq(want, ", ") {
			key, counts := strings.Fields(part)[0], map[int]int{}
			for _, drawn := range draws {
				counts[drawn[key].(int)]++
			}
			got := key
			for _, value := range slices.Sorted(maps.Keys(counts)) {
				got += fmt.Sprint(" ", value)
				if math.Abs(float64(counts[value]-len(draws)/len(counts))) > 60 {
					t.Errorf("%s: %s is drawn unevenly: %v", chain, key, counts)
				}
			}
			if got != part {
				t.Errorf("%s: got %s, want %s", chain, got, part)
			}
		}
	}
}

func TestErasingAndGrayscaleHaveTorchvisionsDefaults(t *testing.T) {
	var gray, erased, tall int
	for _, drawn := range drawsOf(t, "random_grayscale", 2, 2) {
		if drawn["gray"] == true {
			gray++
		}
	}
	for _, drawn := range drawsOf(t, "random_erasing: {ratio: [0.8, 3]}", 200, 200) {
		if drawn["erased"] == false {
			continue
		}
		erased++
		width, height := drawn["width"].(int), drawn["height"].(int)
		area, ratio := float64(width*height)/4e4, float64(height)/float64(width)
		if area < 0.019 || area > 0.335 || ratio < 0.77 || ratio > 3.1 || drawn["x"].(int)+width > 200 {
			t.Errorf("it drew %v", drawn)
		}
		if ratio > math.Sqrt(0.8*3) {
			tall++
		}
	}
	if gray < 70 || gray > 130 || erased < 450 || erased > 550 || math.Abs(float64(tall-erased/2)) > 40 {
		t.Errorf("of 1000, %d are grey and %d are erased, %d of those in the upper half of the ratios", gray, erased, tall)
	}
	if drawn := drawsOf(t, "random_erasing: {p: 1, scale: [1, 1]}", 9, 9)[0]; drawn["erased"] != false {
		t.Errorf("where nothing fits it should erase nothing, and drew %v", drawn)
	}
}

func TestErasingChangesTheRecordedRectangleAlone(t *testing.T) {
	format := plantest.Format("rgb24", 31, 17)
	in := plantest.Noise(t, rand.New(rand.NewPCG(0, 0)), format)
	bound := plantest.Bind(t, "random_erasing: {p: 1, value: [1, 2, 3]}", format, true)
	want, drawn := plantest.Reference(plantest.Bind(t, "[]", format, true), in), bound.Rows[0].Drawn[0]
	for y := range drawn["height"].(int) {
		start := (drawn["y"].(int)+y)*format.Width + drawn["x"].(int)
		copy(want[3*start:], bytes.Repeat([]byte{1, 2, 3}, drawn["width"].(int)))
	}
	if !bytes.Equal(plantest.Reference(bound, in), want) {
		t.Errorf("%v does not reproduce the sample", drawn)
	}
}

func TestABufferThatWasErasedLacksItsPadding(t *testing.T) {
	bindWith := func(p string) *plan.Plan { return plantest.Bind(t, "[yolo, random_erasing: "+p+"]", fullHD, true) }
	if bindWith("1").PadsLike(bindWith("0")) || !bindWith("0").PadsLike(bindWith("0")) {
		t.Error("only a result with nothing erased still has its padding")
	}
}

func TestFusionDoesNotDependOnADraw(t *testing.T) {
	const small, pad = "resize: {width: 9, height: 9}", "random_crop: {width: 9, height: 9, padding: 2}"
	for chain, want := range map[string]int{
		"random_short_side: {range: [20, 30]}, random_crop: {width: 9, height: 9}, random_flip, random_grayscale: 0.5, " +
			"to_dtype: float32, normalize: {mean: 1}, random_erasing, layout: nchw, random_erasing": 1,
		small + ", " + pad + ", random_flip, to_dtype: float32":       1,
		"to_dtype: float32, " + pad:                                   2,
		pad + ", " + small:                                            2,
		pad + ", color_jitter: {contrast: 0.5}":                       2,
		"random_grayscale: 0.5, " + small:                             2,
		"to_dtype: float16, random_grayscale: 0.5, to_dtype: float32": 2,
		"random_erasing, random_flip":                                 2,
		"random_erasing, convert_color: bgr":                          2,
		"random_erasing, center_crop: {width: 9, height: 9}":          2,
	} {
		pipeline := plantest.Parse(t, "["+chain+"]")
		for index := range int64(10) {
			binding := stages.Binding{Format: plantest.Format("nv12", 40, 30), Fuse: true, Index: index}
			if got := len(bind(t, pipeline, binding).Steps); got != want {
				t.Errorf("%s: %d passes for sample %d, want %d", chain, got, index, want)
			}
		}
	}
}

func TestARandomSizeIsKnownAndBounded(t *testing.T) {
	const scale = "random_short_side: {range: [20, 40]}"
	for chain, want := range map[string]string{
		scale:                                         "uint8[1,40,71,3] nhwc",
		"yolo_uint8, " + scale:                        "uint8[1,3,40,40] nchw",
		scale + ", tile: {columns: 2, rows: 1}":       "uint8[2,40,40,3] nhwc",
		scale + ", resize: {short_side: 1000}":        "uint8[1,1000,1777,3] nhwc", // from 27 and 36, not from 40
		"random_short_side: {min_size: [30, 9]}":      "uint8[1,30,53,3] nhwc",
		"random_short_side: {range: [9, 9]}":          "",
		scale + ", yolo":                              "",
		scale + ", three_crop: {width: 9, height: 9}": "",
		"resize: {short_side: 9}, random_flip":        "",
	} {
		pipeline := plantest.Parse(t, "["+chain+"]")
		largest, err := pipeline.BindLargest(stages.Binding{Format: fullHD, Fuse: true})
		if err != nil || pipeline.HasRandomSize() != (want != "") {
			t.Fatalf("%s: random size: %t, %v", chain, pipeline.HasRandomSize(), err)
		}
		if want != "" && (largest.String() != want || pipeline.Fixed() != nil) {
			t.Errorf("%s: the largest is %s", chain, largest)
		}
	}
}

func TestASizeThatOnlySomeDrawsFitIsAlwaysRefused(t *testing.T) {
	for chain, want := range map[string]string{
		"range: [223, 999]}, random_crop: {width: 224, height: 224}": "draws its least size, 224x224 is larger",
		"range: [1, 1000]}": "draws its greatest size, its result",
	} {
		pipeline := plantest.Parse(t, "[random_short_side: {"+chain+"]")
		for index := range int64(10) {
			_, err := pipeline.Bind(stages.Binding{Format: plantest.Format("gray", tensor.MaxSide, 999), Index: index})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v", chain, err)
			}
		}
	}
}

func TestMistakesInAugmentations(t *testing.T) {
	const scale, rows = "random_short_side: {range: [20, 40]}", "three_crop: {width: 9, height: 9}, "
	for chain, want := range map[string]string{
		"random_short_side":                                          "give either range",
		"random_short_side: {min_size: []}":                          "give either range",
		"random_short_side: {range: [9, 8]}":                         "write [8, 9]",
		"random_short_side: {min_size: 256, max_size: 320}":          "write range: [least, greatest]",
		scale + ", " + scale:                                         "has a random size here",
		scale + ", tile: {width: 9, height: 9}":                      "has a random size here",
		rows + scale:                                                 "each row draws its own size",
		"random_crop: {width: 9, height: 4, padding: 4}":             "padding must be less",
		"random_crop: {width: 9, height: 9, padding: 1, fill: 0.5}":  "fill must be a whole number",
		"yolo, random_crop: {width: 641, height: 9}":                 "set pad_if_needed",
		"random_erasing: {p: 0, value: random}":                      "it needs floats",
		"random_erasing: {p: 0, value: 0.5}":                         "value must be a whole number",
		"random_erasing: {value: nan}":                               "value must be random, or",
		"random_erasing: {value: [random, 1, 2]}":                    "value must be random, or",
		"random_erasing: {scale: [0.5, 0.1]}":                        "write [0.1, 0.5]",
		"convert_color: gray, random_erasing: {value: [1, 2, 3]}":    "give one value",
		"to_dtype: int16, random_grayscale: 0":                       "needs uint8 or floats",
		"to_dtype: float32, convert_color: hsv, random_grayscale: 0": "put it before convert_color",
	} {
		node, _ := strict.Parse("p", []byte("["+chain+"]"))
		if stages.Parse(node, nil) != nil || !strings.Contains(node.Err().Error(), want) {
			t.Errorf("%s: got %v", chain, node.Err())
		}
	}
}

func TestTheErasingValueIsPartOfAPipelinesText(t *testing.T) {
	text := func(keys string) string {
		return plantest.Parse(t, "[to_dtype: float32, random_erasing: {"+keys+"}]").String()
	}
	if text("") != text("value: 0.0") || text("") == text("value: 1") || text("") == text("value: random") {
		t.Error(text(""), text("value: 0.0"), text("value: 1"), text("value: random"))
	}
}
