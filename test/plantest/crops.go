package plantest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
)

// Selector returns that of the each_box which ends a pipeline.
func Selector(t Failer, pipeline string) *stages.Selector {
	t.Helper()
	outer := Parse(t, pipeline)
	return outer.Later[len(outer.Later)-1].Later.(stages.Cropper).Selector(outer)
}

// checkCrops holds each row of a frame's crops to what crop and the same stages make of that frame.
func checkCrops(t *testing.T, executor plan.Executor, frames int) {
	for seed := range frames {
		r := rand.New(rand.NewPCG(uint64(seed), 16))
		format, fuse := randomFormat(r), r.IntN(4) > 0
		width, height := format.Upright()
		tags := fmt.Sprintf("matrix: %s, range: %s", pick(r, "auto", "bt709"), pick(r, "auto", "full"))
		tags = RandomLike(t, r, format) + tags
		order := pick(r, "rgb", "bgr")
		inner := pick(r,
			"jpeg", "flip: horizontal, convert_color: gray, jpeg", "resize: {width: 16, height: 12}, layout: nchw",
			"letterbox: {width: 20, height: 20}, to_dtype: {dtype: float16, scale: true}, layout: nchw",
			"random_flip, color_jitter: {contrast: 0.3}, resize: {width: 9, height: 7, filter: bicubic}",
			"resize: {short_side: 10, antialias: true}, center_crop: {width: 8, height: 8}, to_dtype: float32, layout: nchw")
		const pipeline = "[yuv_to_rgb: {%s}, detect: m, nms: boxes, " +
			"each_box: {min_size: 1, pipeline: [yuv_to_rgb: {order: %s}, %s]}]"
		it := &stages.Item{}
		var alone []string
		for range 1 + r.IntN(5) {
			x, y := r.IntN(width), r.IntN(height)
			w, h := 1+r.IntN(width-x), 1+r.IntN(height-y)
			corners := [4]float32{float32(x) + 0.4, float32(y), float32(x + w), float32(y+h) - 0.6}
			it.Boxes = append(it.Boxes, plan.Box{Corners: corners})
			const text = "[yuv_to_rgb: {%s, order: %s}, crop: {x: %d, y: %d, width: %d, height: %d}, %s]"
			alone = append(alone, fmt.Sprintf(text, tags, order, x, y, w, h, inner))
		}
		binding := stages.Binding{Format: format, Fuse: fuse, Index: int64(format.Width)}
		chosen := Selector(t, fmt.Sprintf(pipeline, tags, order, inner)).Select(it, binding)
		if len(chosen.Rows) != len(alone) {
			t.Fatalf("seed %d: of %v it took %v (%v)", seed, it.Boxes, chosen.Rows, chosen.Cause)
		}
		frame, joined := Noise(t, r, format), plan.Join(chosen.Plans)
		got := Execute(t, executor, joined, frame)
		for i, pass := range joined.Steps[len(joined.Steps)-1] {
			want := Execute(t, executor, Bind(t, alone[i], format, fuse), frame)
			if !bytes.Equal(got[pass.Start:][:pass.Out.Bytes()], want) {
				t.Errorf("seed %d: crop %d differs from %s on %+v", seed, i, alone[i], format)
			}
		}
	}
}
