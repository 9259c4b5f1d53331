package stages_test

import (
	"image"
	"math"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/plantest"
	"github.com/streamd-io/streamd/tensor"
)

var fullHD = plantest.Format("yuv420p", 1920, 1080)

func TestFusion(t *testing.T) {
	const small = "resize: {short_side: 9}"
	for pipeline, want := range map[string]string{
		"yolo":                              "yuv_to_rgb letterbox to_dtype layout",
		"[yolo, normalize: {mean: 0.5}]":    "yuv_to_rgb letterbox to_dtype layout normalize",
		"[layout: nchw, " + small + "]":     "yuv_to_rgb layout resize",
		"[" + small + ", yolo_uint8]":       "yuv_to_rgb resize | letterbox layout",
		"[to_dtype: float32," + small + "]": "yuv_to_rgb to_dtype | resize",
		"[yolo, to_dtype: uint8]":           "yuv_to_rgb letterbox to_dtype layout | to_dtype",
		"[to_dtype: float16, normalize: {scale: 2}, layout: nchw, normalize: {scale: 2}]": "yuv_to_rgb to_dtype normalize layout | normalize",
	} {
		var passes []string
		for _, pass := range plantest.Bind(t, pipeline, fullHD, true).Passes {
			passes = append(passes, strings.Join(pass.Stages, " "))
		}
		if got := strings.Join(passes, " | "); got != want {
			t.Errorf("%s: got %s", pipeline, got)
		}
		if got, stages := len(plantest.Bind(t, pipeline, fullHD, false).Passes), len(strings.Fields(strings.ReplaceAll(want, "|", ""))); got != stages {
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
		{"letterbox: {width: 640, height: 640, stride: 32}", 1920, 1080, "uint8[1,384,640,3] nhwc", image.Rect(0, 12, 640, 372)},
		{"letterbox: {width: 10, height: 10}", 20, 5, "uint8[1,10,10,3] nhwc", image.Rect(0, 4, 10, 6)}, // 2.5 rounds to even
		{"letterbox: {width: 10, height: 10}", 4000, 1, "uint8[1,10,10,3] nhwc", image.Rect(0, 4, 10, 5)},
		{"resize: {short_side: 256}", 1920, 1080, "uint8[1,256,455,3] nhwc", image.Rect(0, 0, 455, 256)},
	} {
		pass := plantest.Bind(t, c.pipeline, plantest.Format("rgb24", c.width, c.height), true).Passes[0]
		if pass.Out.String() != c.out || pass.Content != c.content {
			t.Errorf("%s on %dx%d: got %s with content %v", c.pipeline, c.width, c.height, pass.Out, pass.Content)
		}
	}
}

func TestAMarkerIsFoundAgainThroughToSource(t *testing.T) {
	format := plantest.Format("gray", 90, 50)
	format.FullRange, format.Orientation = true, tensor.Orientation{FlipY: true, Transpose: true}
	pixels := make([]byte, 90*50)
	pixels[10*90+70] = 255 // upright, the pixel (39, 70)
	bound := plantest.Bind(t, "[letterbox: {width: 333, height: 300, fill: 0}, resize: {width: 500, height: 411}]", format, true)
	out := bound.Output()
	planes := out.Planes(plantest.Reference(bound, [3]tensor.Plane{{Data: pixels, Stride: 90}}))
	picture := out.Source().Picture(&planes)
	var x, y, mass float64
	for row := range out.Height {
		for column := range out.Width {
			value := picture(column, row)[0]
			x, y, mass = x+value*(float64(column)+0.5), y+value*(float64(row)+0.5), mass+value
		}
	}
	x, y = x/mass, y/mass
	m := bound.ToSource
	if sourceX, sourceY := m[0]*x+m[1]*y+m[2], m[3]*x+m[4]*y+m[5]; math.Hypot(sourceX-39.5, sourceY-70.5) > 0.05 {
		t.Errorf("the marker maps to (%.2f, %.2f)", sourceX, sourceY)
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
