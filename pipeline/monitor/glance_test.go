package monitor

import (
	"bytes"
	"math"
	"testing"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

func TestAGlanceSeesThePictureAndNoPadding(t *testing.T) {
	const letterbox = "letterbox: {width: 64, height: 64}"
	frame := [3]tensor.Plane{{Data: bytes.Repeat([]byte{51}, 3*64*48), Stride: 3 * 64}}
	for _, stages := range []string{
		letterbox,
		"crop: {x: 8, y: 8, width: 40, height: 10}, " + letterbox + ", layout: nchw",
		"regions: {door: {width: 16, height: 40}, till: {x: 32, width: 32, height: 8}}, " + letterbox,
		"tile: {columns: 2, rows: 1}, flip: horizontal, " + letterbox +
			", to_dtype: {dtype: float16, scale: true}, normalize: {mean: [0.4, 0.5, 0.6]}",
		"convert_color: gray, " + letterbox,
		"to_dtype: {dtype: float32, scale: true}, convert_color: hsv, layout: nchw",
	} {
		pipeline, levels := "["+stages+"]", Levels{}
		levels.Black, levels.White = plantest.Parse(t, pipeline).Levels()
		bound, shown := plantest.Bind(t, pipeline, plantest.Format("rgb24", 64, 48), true), 0
		for cell, level := range Look(bound, plantest.Reference(bound, frame), levels) {
			if math.IsNaN(float64(level)) {
				continue
			}
			shown++
			if math.Abs(float64(level)-0.2) > 0.002 {
				t.Fatalf("%s: cell %d is %g", pipeline, cell, level)
			}
		}
		if shown < grid*grid/4 {
			t.Errorf("%s shows %d cells", pipeline, shown)
		}
	}
}
