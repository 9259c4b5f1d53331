package stages_test

import (
	"image"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

var fullHD = plantest.Format("yuv420p", 1920, 1080)

func TestFusion(t *testing.T) {
	const small = "resize: {short_side: 9}"
	const crop, twice = "random_resized_crop: {width: 9, height: 9}, ", "normalize: {scale: 2}"
	for pipeline, want := range map[string]string{
		"yolo":                              "yuv_to_rgb letterbox to_dtype layout",
		"[yolo, normalize: {mean: 0.5}]":    "yuv_to_rgb letterbox to_dtype layout normalize",
		"[layout: nchw, " + small + "]":     "yuv_to_rgb layout resize",
		"[" + small + ", yolo_uint8]":       "yuv_to_rgb resize | letterbox layout",
		"[to_dtype: float32," + small + "]": "yuv_to_rgb to_dtype resize",
		"[yolo, to_dtype: uint8]":           "yuv_to_rgb letterbox to_dtype layout | to_dtype",
		"imagenet":                          "yuv_to_rgb resize center_crop to_dtype normalize layout",
		"openai_clip":                       "yuv_to_rgb resize center_crop to_dtype normalize layout",

		"[random_affine: {degrees: 9}, yolo]":          "yuv_to_rgb random_affine letterbox to_dtype layout",
		"[tile: {columns: 3, rows: 2}, yolo]":          "yuv_to_rgb tile letterbox to_dtype layout",
		"[yolo, convert_color: hsv, flip: horizontal]": "yuv_to_rgb letterbox to_dtype layout convert_color flip",

		"[random_affine: {degrees: 9}, imagenet]": "yuv_to_rgb random_affine | resize center_crop to_dtype normalize layout",

		"[" + crop + "random_flip, color_jitter: {hue: 0.1}]": "yuv_to_rgb random_resized_crop random_flip color_jitter",

		"[" + crop + "color_jitter: {contrast: 0.1}, layout: nchw]": "yuv_to_rgb random_resized_crop | color_jitter layout",

		"[to_dtype: float16, " + twice + ", layout: nchw, " + twice + "]": "yuv_to_rgb to_dtype normalize layout | normalize",
	} {
		var passes []string
		for _, step := range plantest.Bind(t, pipeline, fullHD, true).Steps {
			passes = append(passes, strings.Join(step[0].Stages, " "))
		}
		if got := strings.Join(passes, " | "); got != want {
			t.Errorf("%s: got %s", pipeline, got)
		}
		stages := len(strings.Fields(strings.ReplaceAll(want, "|", "")))
		if got := len(plantest.Bind(t, pipeline, fullHD, false).Steps); got != stages {
			t.Errorf("%s: %d passes without fusion, for %d stages", pipeline, got, stages)
		}
	}
}

func TestGeometry(t *testing.T) {
	for _, c := range []struct {
		pipeline      string
		width, height int
		out           string
		content       image.Rectangle
	}{
		{"yolo", 1920, 1080, "float32[1,3,640,640] nchw", image.Rect(0, 140, 640, 500)},
		{"yolo_uint8", 1080, 1920, "uint8[1,3,640,640] nchw", image.Rect(140, 0, 500, 640)},
		{
			"letterbox: {width: 640, height: 640, stride: 32}", 1920, 1080,
			"uint8[1,384,640,3] nhwc", image.Rect(0, 12, 640, 372),
		},
		// 2.5 rounds to even.
		{"letterbox: {width: 10, height: 10}", 20, 5, "uint8[1,10,10,3] nhwc", image.Rect(0, 4, 10, 6)},
		{"letterbox: {width: 10, height: 10}", 4000, 1, "uint8[1,10,10,3] nhwc", image.Rect(0, 4, 10, 5)},
		{"resize: {short_side: 256}", 1920, 1080, "uint8[1,256,455,3] nhwc", image.Rect(0, 0, 455, 256)},
	} {
		pass := plantest.Bind(t, c.pipeline, plantest.Format("rgb24", c.width, c.height), true).Steps[0][0]
		if pass.Out.Describe(1) != c.out || pass.Content != c.content {
			t.Errorf("%s on %dx%d: got %s with content %v", c.pipeline, c.width, c.height, pass.Out.Describe(1), pass.Content)
		}
	}
}

func TestCastsFollowTorchvision(t *testing.T) {
	format := plantest.Format("rgb24", 1, 1)
	in := [3]tensor.Plane{{Data: []byte{0, 127, 255}, Stride: 3}}
	for pipeline, want := range map[string][plan.Channels]float64{
		"[to_dtype: float32, normalize: {scale: 1.5, offset: -1}, to_dtype: uint8]":                  {0, 189, 255},
		"[to_dtype: float32, normalize: {std: 254}, to_dtype: {dtype: uint8, scale: true}]":          {0, 127, 255},
		"[to_dtype: float16, normalize: {scale: [1, 1000, -1000]}]":                                  {0, 65504, -65504},
		"[to_dtype: float32, to_dtype: {dtype: float16, scale: true}, normalize: {mean: [1, 2, 3]}]": {-1, 125, 252},
	} {
		bound := plantest.Bind(t, pipeline, format, false)
		planes := bound.Output().Planes(plantest.Reference(bound, in))
		if got := bound.Output().Source().Picture(&planes)(0, 0); got != want {
			t.Errorf("%s: got %v", pipeline, got)
		}
	}
}

func TestCenterCropRounding(t *testing.T) {
	for round, want := range map[string]float64{"even": 116, "down": 115} {
		stage := "center_crop: {width: 224, height: 224, round: " + round + "}"
		bound := plantest.Bind(t, stage, plantest.Format("rgb24", 455, 256), true)
		if left := bound.Rows[0].ToSource[2]; left != want {
			t.Errorf("%s starts at %g, want %g", round, left, want)
		}
	}
}

func TestAdviceOnValuesOutOfRange(t *testing.T) {
	const unit, box = "to_dtype: {dtype: float32, scale: true}, ", "letterbox: {width: 9, height: 9"
	for pipeline, want := range map[string]string{
		unit + box + "}":                        "pads with 114",
		"to_dtype: float32, convert_color: hsv": "not 0 to 255",
		unit + box + ", fill: 0.447}":           "",
		unit + "convert_color: hsv":             "",
		"yolo":                                  "",
	} {
		got := strings.Join(plantest.Bind(t, "["+pipeline+"]", fullHD, true).Advice, "")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q", pipeline, got)
		}
	}
}

func TestACropHasAFixedSizeWhereverItLies(t *testing.T) {
	node, _ := strict.Parse("p", []byte("[crop: {x: 500, y: 9, width: 40, height: 30}]"))
	if got := stages.Parse(node, nil).Fixed().String(); got != "uint8[1,30,40,3] nhwc" {
		t.Error(got)
	}
}
