package stages_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/test/plantest"
)

func bind(t *testing.T, pipeline *stages.Pipeline, binding stages.Binding) *plan.Plan {
	t.Helper()
	bound, err := pipeline.Bind(binding)
	if err != nil {
		t.Fatal(err)
	}
	return bound
}

func TestADrawDependsOnTheSeedAndTheSampleAlone(t *testing.T) {
	const stage = "random_affine: {degrees: 30}"
	base := stages.Binding{Format: fullHD, Seed: 1, Stream: "a", Index: 2}
	angle := func(pipeline string, change func(*stages.Binding)) any {
		binding := base
		change(&binding)
		return bind(t, plantest.Parse(t, pipeline), binding).Rows[0].Drawn[0]["angle"]
	}
	want := angle(stage, func(*stages.Binding) {})
	if fmt.Sprintf("%.6f", want) != "-13.829571" {
		t.Errorf("the angle is %v, so a stored seed no longer means what it did", want)
	}
	fuseSmall := func(b *stages.Binding) { b.Fuse, b.Format = true, plantest.Format("rgb24", 9, 9) }
	if got := angle("[flip: vertical, "+stage+", random_flip]", fuseSmall); got != want {
		t.Errorf("other stages, fusion or the format changed %v to %v", want, got)
	}
	for i, change := range []func(*stages.Binding){
		func(b *stages.Binding) { b.Seed++ },
		func(b *stages.Binding) { b.Stream = "b" },
		func(b *stages.Binding) { b.Index++ },
		func(b *stages.Binding) { b.Seed, b.Index = b.Index, b.Seed },
	} {
		if angle(stage, change) == want {
			t.Errorf("change %d left the draw alone", i)
		}
	}
}

func TestDrawsFillTorchvisionsRanges(t *testing.T) {
	pipeline := plantest.Parse(t, `[random_flip: {p: 0.25},
		random_affine: {degrees: 10, translate: [0.1, 0.2], scale: [0.8, 1.2], shear: [1, 3]},
		color_jitter: {brightness: 1.5, contrast: [2, 3], saturation: 0, hue: 0.1}]`)
	values, orders := map[string][]float64{}, map[string]bool{}
	const draws = 2000
	for index := range int64(draws) {
		binding := stages.Binding{Format: plantest.Format("nv12", 200, 50), Fuse: true, Index: index}
		for _, drawn := range bind(t, pipeline, binding).Rows[0].Drawn {
			for key, value := range drawn {
				switch value := value.(type) {
				case float64, float32:
					values[key] = append(values[key], reflect.ValueOf(value).Float())
				case []float64:
					values[key+" x"], values[key+" y"] = append(values[key+" x"], value[0]), append(values[key+" y"], value[1])
				case []string:
					orders[fmt.Sprint(value)] = true
				case bool:
					values[fmt.Sprint(key, " ", value)] = append(values[fmt.Sprint(key, " ", value)], 0)
				}
			}
		}
	}
	for key, want := range map[string][2]float64{
		"angle": {-10, 10}, "translate x": {-20, 20}, "translate y": {-10, 10}, "scale": {0.8, 1.2},
		"shear x": {1, 3}, "shear y": {0, 0}, "brightness": {0, 2.5}, "contrast": {2, 3}, "hue": {-0.1, 0.1},
	} {
		got := slices.Sorted(slices.Values(values[key]))
		for _, share := range []float64{0, 0.25, 0.5, 0.75, 1} {
			value, span := got[int(share*(draws-1))], want[1]-want[0]
			if value < want[0] || value > want[1] || math.Abs(value-want[0]-share*span) > 0.05*span {
				t.Errorf("%g of the draws of %s are below %g", share, key, value)
			}
		}
	}
	flips := len(values["flipped true"])
	if flips < 440 || flips > 560 || len(orders) != 6 || values["saturation"] != nil {
		t.Errorf("%d flips, and the orders %v", flips, orders)
	}
}

func TestWhatIsRecordedIsWhatWasDone(t *testing.T) {
	format := plantest.Format("rgb24", 61, 23)
	in := plantest.Noise(t, rand.New(rand.NewPCG(0, 0)), format)
	pipeline := plantest.Parse(t, `[random_affine: {degrees: 40, translate: 0.2, scale: [0.5, 2], shear: 9},
		random_resized_crop: {width: 16, height: 9}, random_flip]`)
	for index := range int64(30) {
		random := bind(t, pipeline, stages.Binding{Format: format, Index: index})
		a, c, flip := random.Rows[0].Drawn[0], random.Rows[0].Drawn[1], "layout: nhwc"
		if random.Rows[0].Drawn[2]["flipped"] == true {
			flip = "flip: horizontal"
		}
		translate, shear := a["translate"].([]float64), a["shear"].([]float64)
		affine := fmt.Sprintf("affine: {angle: %v, translate: [%v, %v], scale: %v, shear: [%v, %v]}",
			a["angle"], translate[0], translate[1], a["scale"], shear[0], shear[1])
		crop := fmt.Sprintf("crop: {x: %v, y: %v, width: %v, height: %v}", c["x"], c["y"], c["width"], c["height"])
		chain := fmt.Sprintf("[%s, %s, resize: {width: 16, height: 9, antialias: true}, %s]", affine, crop, flip)
		fixed := plantest.Bind(t, chain, format, false)
		samePixels := bytes.Equal(plantest.Reference(random, in), plantest.Reference(fixed, in))
		if !samePixels || random.Rows[0].ToSource != fixed.Rows[0].ToSource {
			t.Errorf("%v does not reproduce the sample", random.Rows[0].Drawn)
		}
	}
}

func TestRandomCropsKeepToTheirScaleAndRatio(t *testing.T) {
	pipeline := plantest.Parse(t, "random_resized_crop: {width: 8, height: 8, scale: [0.2, 0.5], ratio: [0.5, 2]}")
	var wide int
	for index := range int64(500) {
		binding := stages.Binding{Format: plantest.Format("gray", 1000, 1000), Fuse: true, Index: index}
		c := bind(t, pipeline, binding).Rows[0].Drawn[0]
		width, height := float64(c["width"].(int)), float64(c["height"].(int))
		if area, ratio := width*height/1e6, width/height; area < 0.199 || area > 0.501 || ratio < 0.498 || ratio > 2.008 {
			t.Errorf("it drew %v", c)
		} else if ratio > 1 {
			wide++
		}
	}
	if wide < 220 || wide > 280 {
		t.Errorf("%d of 500 crops are wide, so the ratio's logarithm is not uniform", wide)
	}
	got := fmt.Sprint(bind(t, pipeline, stages.Binding{Format: plantest.Format("gray", 1000, 10)}).Rows[0].Drawn)
	if got != "[map[height:10 stage:random_resized_crop width:20 x:490 y:0]]" {
		t.Errorf("where nothing fits it should take the middle, and took %s", got)
	}
}
