package cpu

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// eachLevel leaves out what the processor lacks. The build tag simde supplies AVX-512 everywhere.
func eachLevel(t *testing.T, test func(*testing.T, plan.Executor)) {
	for _, l := range levels {
		if l.supported {
			t.Run(l.name, func(t *testing.T) { test(t, executor{l}) })
		}
	}
}

func TestAgreesWithReference(t *testing.T) {
	eachLevel(t, func(t *testing.T, e plan.Executor) {
		chains := 1500
		if testing.Short() || strings.Contains(e.Name(), "reference") {
			chains = 150
		}
		plantest.Check(t, e, chains)
	})
}

func TestSuppression(t *testing.T) {
	eachLevel(t, func(t *testing.T, e plan.Executor) { plantest.CheckSuppression(t, e, 300) })
}

func TestLayoutsOfEveryRank(t *testing.T) {
	eachLevel(t, func(t *testing.T, e plan.Executor) {
		if !strings.Contains(e.Name(), "reference") { // which knows only pictures
			plantest.CheckLayouts(t, e)
		}
	})
}

func TestPaddingIsLeftAlone(t *testing.T) {
	eachLevel(t, func(t *testing.T, e plan.Executor) {
		if !strings.Contains(e.Name(), "reference") { // which writes every pixel
			plantest.CheckPaddingIsLeft(t, e, 200)
		}
	})
}

func TestLargeTensors(t *testing.T) {
	const resize = "[resize: {width: 650, height: 160}, to_dtype: {dtype: float32, scale: true}, layout: nchw]"
	of := plantest.Format
	for pipeline, formats := range map[string][]tensor.Format{
		"yolo": {of("yuv420p", 640, 360), of("nv12", 1280, 720), of("p010", 384, 640), of("nv12", 360, 640)},
		resize: {of("yuv420p", 1950, 480), of("yuv420p", 700, 200)},
	} {
		for _, format := range formats {
			in, bound := plantest.Noise(t, rand.New(rand.NewPCG(0, 0)), format), plantest.Bind(t, pipeline, format, true)
			want := plantest.Reference(bound, in)
			eachLevel(t, func(t *testing.T, e plan.Executor) {
				if strings.Contains(e.Name(), "reference") {
					return
				}
				worst, bias := plantest.Difference(tensor.Float32, plantest.Execute(t, e, bound, in), want)
				if !(255*worst <= 2 && 255*math.Abs(bias) < 0.25) {
					t.Errorf("%s on %dx%d is off by %g levels, on average %g",
						pipeline, format.Width, format.Height, 255*worst, 255*bias)
				}
			})
		}
	}
}

func TestFramesAllocateNothing(t *testing.T) {
	format := plantest.Format("yuv420p", 320, 180)
	in := plantest.Noise(t, rand.New(rand.NewPCG(0, 0)), format)
	eachLevel(t, func(t *testing.T, e plan.Executor) {
		for _, fuse := range []bool{true, false} {
			bound := plantest.Bind(t, "[letterbox: {width: 64, height: 64}, to_dtype: float32, layout: nchw]", format, fuse)
			links, _ := e.Chain(len(bound.Steps))
			job := &plan.Job{Plan: bound, Out: make([]byte, bound.Bytes())}
			allocations := testing.AllocsPerRun(3, func() {
				job.In = in
				_ = plan.Run(links, job)
			})
			if allocations > 0 && !strings.Contains(e.Name(), "reference") { // which builds a closure for each stage
				t.Errorf("fuse %t: %g allocations for each frame", fuse, allocations)
			}
		}
	})
}

func TestLinksFollowAChangeOfFormat(t *testing.T) {
	eachLevel(t, func(t *testing.T, e plan.Executor) {
		r, job := rand.New(rand.NewPCG(0, 0)), &plan.Job{}
		links, _ := e.Chain(3)
		for _, width := range []int{40, 300, 41} {
			format := plantest.Format("nv12", width, width/2)
			in := plantest.Noise(t, r, format)
			job.Plan = plantest.Bind(t, "[resize: {short_side: 30}, to_dtype: float16]", format, false)
			job.In, job.Out = in, make([]byte, job.Plan.Bytes())
			if err := plan.Run(links, job); err != nil || !bytes.Equal(job.Out, plantest.Execute(t, e, job.Plan, in)) {
				t.Errorf("at width %d, used links and new ones disagree (%v)", width, err)
			}
		}
	})
}

func TestLimit(t *testing.T) {
	if e, err := New("reference"); err != nil || e.Name() != "cpu (reference)" {
		t.Errorf("got %v, %v", e, err)
	}
	if _, err := New("sse9"); err == nil || !strings.Contains(err.Error(), "reference") {
		t.Errorf("an unknown level should list the known ones, got %v", err)
	}
}
