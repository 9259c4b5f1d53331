package plantest

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// RandomLike returns a parameter for yuv_to_rgb with its comma, or nothing. It leaves out the formats that would
// need swscale itself.
func RandomLike(t Failer, r *rand.Rand, format tensor.Format) string {
	const like = "like: ffmpeg, "
	if r.IntN(2) == 0 || Bind(t, "[yuv_to_rgb: {"+like+"}]", format, true).Steps[0][0].Swscale != nil {
		return ""
	}
	return like
}

// Matrices are all that a frame's tags can name: those of the ITU, SMPTE 240M's and the FCC's.
var Matrices = []tensor.Matrix{tensor.BT601, tensor.BT709, tensor.BT2020, {Kr: 0.212, Kb: 0.087}, {Kr: 0.30, Kb: 0.11}}

// checkLikeFFmpeg wants every byte right, from each loop that converts colour. Each value of each sample comes up.
func checkLikeFFmpeg(t *testing.T, executor plan.Executor) {
	r := rand.New(rand.NewPCG(6, 0))
	for _, matrix := range Matrices {
		for _, rest := range []string{
			"layout: nhwc",
			"to_dtype: float32, layout: nchw",
			"flip: horizontal, layout: nchw",
			"resize: {width: 12, height: 4, filter: nearest}",
		} {
			for _, fullRange := range []bool{false, true} {
				format := Format(pick(r, "yuv420p", "nv12", "yuv422p"), 512+r.IntN(40), 6)
				format.Matrix, format.FullRange = matrix, fullRange
				chain := "[yuv_to_rgb: {like: ffmpeg, order: " + pick(r, "rgb", "bgr") + "}, " + rest + "]"
				bound, in := Bind(t, chain, format, true), Noise(t, r, format)
				for _, c := range format.Components {
					for i, value := range r.Perm(256) {
						in[c.Plane].Data[c.Offset+i*c.Step] = byte(value)
					}
				}
				if !bytes.Equal(Execute(t, executor, bound, in), Reference(bound, in)) {
					t.Errorf("%s differs from its formula on %+v", chain, format)
				}
			}
		}
	}
}
