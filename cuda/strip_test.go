//go:build cuda

package cuda

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/plantest"
)

// stripPlan returns a random plan with many taps along at least one axis.
func stripPlan(t *testing.T, r *rand.Rand) *plan.Plan {
	pixels := pick(r, "yuv420p", "nv12", "nv12", "p010", "yuv422p10", "yuv444p16", "yuyv422", "gray", "rgb24", "gbrp")
	format := plantest.Format(pixels, pick(r, 4, 4, 1)*(8+r.IntN(200)), 8+r.IntN(90))
	turn := &format.Orientation
	turn.FlipX, turn.FlipY, turn.Transpose = r.IntN(4) == 0, r.IntN(4) == 0, r.IntN(4) == 0
	filter := pick(r, "antialias: true", "filter: area", "filter: bicubic", "filter: bicubic, antialias: true")
	size := fmt.Sprintf("width: %d, height: %d", 4+r.IntN(pick(r, 20, 300)), 4+r.IntN(40))
	then := pick(r, "", "center_crop: {width: 4, height: 3}, ",
		"random_crop: {width: 311, height: 61, pad_if_needed: true, fill: 9}, ")
	values := pick(r, "", "to_dtype: {dtype: float16, scale: true}, ", "to_dtype: float32, ",
		"color_jitter: {brightness: 0.4, contrast: 0.4}, ")
	pipeline := fmt.Sprintf("[yuv_to_rgb: {%sorder: %s}, resize: {%s, %s}, %slayout: %s]",
		plantest.RandomLike(t, r, format), pick(r, "rgb", "bgr"), size, filter, then+values, pick(r, "nchw", "nhwc"))
	bound := plantest.Bind(t, pipeline, format, true)
	if !suitsStrips(&bound.Steps[0][0]) {
		return stripPlan(t, r)
	}
	return bound
}

func TestStripKernelsGiveTheDirectKernelsBytes(t *testing.T) {
	e := open(t).(*executor)
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			bound := stripPlan(t, r)
			in := plantest.Noise(t, r, bound.Format)
			job := &plan.Job{Plan: bound, In: in, Out: pinned(t, e, bound.Bytes())}
			together(t, e, job)
			got := bytes.Clone(job.Out)

			first := &job.State.(*deviceJob).tasks[0]
			first.strips = nil
			first.launch = launchFor(first, 0)
			together(t, e, job)
			if !bytes.Equal(got, job.Out) {
				t.Errorf("they differ for %v on %+v", first.Stages, bound.Format)
			}
		})
	}
}

func TestStripsReadEachRowOnce(t *testing.T) {
	for _, filter := range []string{"antialias: true", "filter: area", "filter: bicubic, antialias: true"} {
		for _, height := range []int{480, 1080, 2160} {
			for _, flipped := range []bool{false, true} {
				format := plantest.Format("nv12", 64, height)
				format.Orientation.FlipY = flipped
				pass := &plantest.Bind(t, "resize: {width: 8, height: 224, "+filter+"}", format, true).Steps[0][0]
				// At the edge, two results of a cubic end on the same row, and a step completes only one.
				if steps := walk(pass.Rows, 0, 224, stripTablesFor(pass).sums); len(steps) > height+1 {
					t.Errorf("%s, flipped %t: %d rows take %d steps", filter, flipped, height, len(steps))
				}
			}
		}
	}
}

func TestTheWidestTapsAgreeWithTheReference(t *testing.T) {
	e := open(t)
	for _, width := range []int{3*251 + 1, 3 * 253, 3 * 254, 3 * 300} { // the last two do not fit in a strip
		format := plantest.Format("nv12", width, 9)
		bound := plantest.Bind(t, "resize: {width: 3, height: 2, filter: area}", format, true)
		in := plantest.Noise(t, rand.New(rand.NewPCG(0, 0)), format)
		got := plantest.Execute(t, e, bound, in)
		if worst, _ := plantest.Difference(bound.Output().DType, got, plantest.Reference(bound, in)); worst > 1 {
			t.Errorf("from %d columns, it is off by %g", width, worst)
		}
	}
}
