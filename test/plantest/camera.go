package plantest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// checkCameraLoops covers the quick loops for 8-bit YUV, which most random chains are too narrow or too long to reach.
func checkCameraLoops(t *testing.T, executor plan.Executor, cases int) {
	endings := []struct {
		stages string
		level  float64
	}{
		{"layout: nchw", 1},
		{"layout: nhwc", 1},
		{"layout: nchw, " + toUnit, 1. / 255},
		{"layout: nchw, " + toHalf, 1.125 / 255}, // float16 adds its own rounding
		{"layout: nchw, " + toUnit + ", normalize: {mean: [0.1, 0.2, 0.3], std: [1, -1, 1]}", 1. / 255},
	}
	for seed := range cases {
		r := rand.New(rand.NewPCG(uint64(seed), 5))
		ratio := pick(r, 0.4, 1, 1, 1, 1.1, 1.5, 2, 2, 2, 3, 4, 4.2, 5, 6, 11)
		rowRatio := pick(r, ratio, ratio, ratio, 0.7, 1, 1.3, 2)
		width, height := int(260/ratio)+10+r.IntN(70), 8+r.IntN(8)
		cutWidth, cutHeight := int(float64(width)*ratio), int(float64(height)*rowRatio)
		left, top := pick(r, 0, 0, 1, 2), pick(r, 0, 0, 1, 2)

		name := pick(r, "yuv420p", "yuv420p", "nv12", "nv12", "yuv422p", "yuv444p", "yuyv422")
		format := Format(name, left+cutWidth+r.IntN(2), top+cutHeight)
		format.Matrix, format.FullRange = pick(r, tensor.BT601, tensor.BT709, tensor.BT2020), pick(r, false, true)
		ending := pick(r, endings...)
		flip := pick(r, "", "", "", "flip: horizontal, ", "flip: vertical, ")
		chain := fmt.Sprintf("crop: {x: %d, y: %d, width: %d, height: %d}, resize: {width: %d, height: %d}, %s%s",
			left, top, cutWidth, cutHeight, width, height, flip, ending.stages)
		limit := 2.001
		if like := RandomLike(t, r, format); like != "" {
			chain, limit = "yuv_to_rgb: {"+like+"}, "+chain, 1.001
		}
		t.Run(fmt.Sprint(seed, "-", name), func(t *testing.T) {
			agrees(t, executor, chain, format, limit*ending.level, 0.05*ending.level)
		})
	}
	// Here one level is already the most that float16 holds.
	const beyondFloat16 = "layout: nchw, to_dtype: float32, normalize: {scale: -65504}, to_dtype: float16"
	agrees(t, executor, beyondFloat16, Format("nv12", 300, 4), 65504, 65504./100)
}
