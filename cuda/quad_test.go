//go:build cuda

package cuda

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/plantest"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// quadJob returns a random job for a quad kernel.
func quadJob(t *testing.T, e plan.Executor, r *rand.Rand) *plan.Job {
	width, height := 4+4*r.IntN(40), 1+r.IntN(40)
	pixels := pick(r, "yuv420p", "nv12", "nv12", "p010", "yuv422p10", "yuv444p16", "yuv411p", "yuyv422", "gray")
	format := plantest.Format(pixels, pick(r, 3*width, width+r.IntN(300)), pick(r, 3*height, height+r.IntN(100)))
	format.Orientation.FlipX, format.Orientation.FlipY = r.IntN(4) == 0, r.IntN(4) == 0
	geometry := pick(r, "letterbox: {%s}", "letterbox: {%s, center: false}",
		"resize: {%s}", "resize: {%s, filter: nearest}", "center_crop: {%s}")
	values := pick(r, "", "to_dtype: {dtype: float16, scale: true}, ", "to_dtype: bfloat16, ",
		"to_dtype: float32, normalize: {mean: [1, 2, 3], std: [50, 60, 70]}, ")
	pipeline := fmt.Sprintf("[yuv_to_rgb: {%sorder: %s}, "+geometry+", %slayout: %s]", plantest.RandomLike(t, r, format),
		pick(r, "rgb", "bgr"), fmt.Sprintf("width: %d, height: %d", width, height), values, pick(r, "nchw", "nhwc"))
	bound := plantest.Bind(t, pipeline, format, true)
	if len(bound.Steps) != 1 || !suitsQuads(&bound.Steps[0][0]) {
		t.Fatalf("%s from %s needs another kernel", pipeline, pixels)
	}
	return &plan.Job{Plan: bound, In: plantest.Noise(t, r, format), Out: pinned(t, e, bound.Bytes())}
}

// together takes jobs through one slot, and returns how many launches that took.
func together(t *testing.T, e *executor, jobs ...*plan.Job) int {
	s := <-e.idle
	defer func() { e.idle <- s }()
	s.jobs = nil
	for _, job := range jobs {
		j, err := e.prepare(job)
		must(t, err)
		defer j.pool.put(j.buffers)
		s.jobs = append(s.jobs, j)
	}
	must(t, e.do(func() error { return cmp.Or(s.enqueue(e.kernels), s.wait()) }))
	return len(s.calls)
}

func TestQuadKernelsGiveTheDirectKernelsBytes(t *testing.T) {
	e := open(t).(*executor)
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			job := quadJob(t, e, rand.New(rand.NewPCG(seed, 0)))
			pass := job.Plan.Steps[0][0]
			identity := [3][4]float32{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}
			pass.Ops = []plan.Op{{Kind: plan.Mix, Matrix: identity}} // changes only the kernel
			general := &plan.Job{Plan: &plan.Plan{Steps: []plan.Step{{pass}}}, In: job.In, Out: pinned(t, e, len(job.Out))}
			if together(t, e, job, general) != 2 || !bytes.Equal(job.Out, general.Out) {
				t.Errorf("they differ for %v on %+v", pass.Stages, pass.In.Format)
			}
		})
	}
}

func TestFramesOfManyCamerasShareALaunch(t *testing.T) {
	e := open(t).(*executor)
	for pipeline, launches := range map[string]int{
		"letterbox: {width: 64, height: 64}":                                  1,
		"resize: {width: 31, height: 20, antialias: true}":                    1,
		"[resize: {width: 31, height: 20}, resize: {width: 9, height: 9}]":    2,
		"[tile: {width: 40, height: 40}, letterbox: {width: 32, height: 32}]": 0, // more passes than a launch takes
	} {
		var jobs []*plan.Job
		for camera := range slotJobs {
			jobs = append(jobs, newJob(t, e, plantest.Format("nv12", 100+2*camera, 70), pipeline, true))
		}
		if took := together(t, e, jobs...); launches > 0 && took != launches {
			t.Errorf("%s took %d launches, want %d", pipeline, took, launches)
		}
		for camera, job := range jobs {
			if !bytes.Equal(job.Out, plantest.Execute(t, e, job.Plan, job.In)) {
				t.Errorf("%s: camera %d has another tensor than it has alone", pipeline, camera)
			}
		}
	}
}

func TestOnlyWhatChangesCrossesTheBus(t *testing.T) {
	e := open(t).(*executor)
	for _, layout := range []string{"nchw", "nhwc"} {
		pipeline := "[letterbox: {width: 64, height: 64}, layout: " + layout + "]"
		job := newJob(t, e, plantest.Format("yuv420p", 192, 108), pipeline, true)
		want := plantest.Execute(t, e, job.Plan, job.In)
		for row := range len(want) / 64 {
			if y := map[string]int{"nchw": row % 64, "nhwc": row / 3}[layout]; y < 14 || y >= 50 {
				clear(want[row*64:][:64])
			}
		}
		clear(job.Out)
		job.Padded = true
		together(t, e, job)
		if !bytes.Equal(job.Out, want) {
			t.Errorf("%s: the picture should be written, and the padding not", layout)
		}
		if got, want := job.State.(*deviceJob).frameBytes, roundUp(36*192)+2*roundUp(36*96); got != want {
			t.Errorf("%d bytes were uploaded, and the 36 rows that are read have %d", got, want)
		}
	}
}
