//go:build cuda

package cuda

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/plantest"
)

func newJob(b *testing.B, e plan.Executor, pixels string, width, height int, pipeline string, fuse bool) *plan.Job {
	format := plantest.Format(pixels, width, height)
	bound := plantest.Bind(b, pipeline, format, fuse)
	out, free, err := e.Allocate(bound.Bytes())
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(free)
	return &plan.Job{Plan: bound, In: plantest.Noise(b, rand.New(rand.NewPCG(0, 0)), format), Out: out}
}

// onDevice returns the microseconds that the device takes for a step, repeated count times on a slot
// through which the job has gone once.
func onDevice(b *testing.B, e *executor, job *plan.Job, count int, step func(*slot) error) float64 {
	s := <-e.idle
	defer func() { e.idle <- s }()
	if err := s.stage(&e.primary, job); err != nil {
		b.Fatal(err)
	}
	var milliseconds float64
	err := e.do(func() error {
		start, startErr := cu.MakeEvent(cu.BlockingSyncEvent)
		end, endErr := cu.MakeEvent(cu.BlockingSyncEvent)
		err := cmp.Or(startErr, endErr, s.enqueue(e.kernels, job), start.Record(s.stream))
		for i := 0; i < count && err == nil; i++ {
			err = step(s)
		}
		if err := cmp.Or(err, end.Record(s.stream), end.Synchronize()); err != nil {
			return err
		}
		milliseconds, err = start.Elapsed(end)
		return cmp.Or(err, cu.DestroyEvent(&start), cu.DestroyEvent(&end))
	})
	if err != nil {
		b.Fatal(err)
	}
	return 1000 * milliseconds / float64(count)
}

// BenchmarkKernel times the last step of pipelines that between them use every kernel, on a 1080p frame.
// Its data stays in the device's cache from one launch to the next.
func BenchmarkKernel(b *testing.B) {
	e := open(b).(*executor)
	for _, c := range []struct {
		name, pixels, pipeline string
		fuse                   bool
	}{
		{"yolo", "nv12", "yolo", true},
		{"yolo_p010", "p010", "yolo", true},
		{"imagenet", "nv12", "imagenet", true},
		{"openai_clip", "nv12", "openai_clip", true},
		{"affine_yolo", "nv12", "[affine: {angle: 10}, yolo]", true},
		{"color_jitter", "nv12", "color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}", true},
		{"hsv", "nv12", "[yolo, convert_color: hsv]", false},
		{"to_float64", "nv12", "[yolo, to_dtype: float64]", false},
		{"layout_uint8", "nv12", "layout: nchw", false},
		{"layout_float16", "nv12", "[to_dtype: float16, layout: nchw]", false},
		{"layout_float32", "nv12", "[to_dtype: float32, layout: nchw]", false},
		{"layout_float64", "nv12", "[to_dtype: float64, layout: nchw]", false},
	} {
		b.Run(c.name, func(b *testing.B) {
			job := newJob(b, e, c.pixels, 1920, 1080, c.pipeline, c.fuse)
			last := len(job.Plan.Steps) - 1
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(onDevice(b, e, job, b.N, func(s *slot) error {
				return e.kernels.launch(job.Plan.Steps[last], s.steps[last], s.stream)
			}), "µs/launch")
		})
	}
}

// BenchmarkLoopOfNMS times a YOLOv8 reply from host memory to boxes in host memory, beside one CPU core.
func BenchmarkLoopOfNMS(b *testing.B) {
	host, err := cpu.New("")
	if err != nil {
		b.Fatal(err)
	}
	e := open(b)
	for _, passing := range []int{100, 8400} {
		b.Run(fmt.Sprint(passing), func(b *testing.B) {
			s := plantest.YOLOv8(passing)
			var times [2]time.Duration
			for i, executor := range []plan.Executor{e, host} {
				start := time.Now()
				for range b.N {
					if _, err := executor.Suppress(s); err != nil {
						b.Fatal(err)
					}
				}
				times[i] = time.Since(start)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(times[1])/float64(times[0]), "x-one-core")
			b.ReportMetric(times[0].Seconds()*1e6/float64(b.N), "µs/reply")
		})
	}
}

// BenchmarkLoop times the yolo preset from a frame in host memory to a tensor in host memory, beside
// its three steps on their own and beside one CPU core.
func BenchmarkLoop(b *testing.B) {
	e := open(b).(*executor)
	host, err := cpu.New("")
	if err != nil {
		b.Fatal(err)
	}
	for _, size := range [][2]int{{1280, 720}, {1920, 1080}, {2688, 1520}} {
		for _, fuse := range []bool{true, false} {
			b.Run(fmt.Sprintf("%dx%d/fuse=%t", size[0], size[1], fuse), func(b *testing.B) {
				jobs := make([]*plan.Job, slotCount+1)
				for i := range jobs {
					jobs[i] = newJob(b, e, "yuv420p", size[0], size[1], "yolo", fuse)
				}
				job := jobs[0]
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(onDevice(b, e, job, b.N, (*slot).upload), "µs/upload")
				b.ReportMetric(onDevice(b, e, job, b.N, func(s *slot) error { return s.compute(e.kernels, job) }), "µs/compute")
				b.ReportMetric(onDevice(b, e, job, b.N, func(s *slot) error { return s.download(job.Out, s.resultOf(job)) }), "µs/download")

				start := time.Now()
				pump(e, b.N, func(i int, next *plan.Job) {
					next.Plan, next.In, next.Out = job.Plan, jobs[i%len(jobs)].In, jobs[i%len(jobs)].Out
				}, func(_ int, _ *plan.Job, err error) {
					if err != nil {
						b.Error(err)
					}
				})
				onGPU := time.Since(start)

				links, _ := host.Chain(len(job.Plan.Steps))
				next, start := &plan.Job{Plan: job.Plan, Out: job.Out}, time.Now()
				for i := range b.N {
					next.In = jobs[i%len(jobs)].In
					_ = plan.Run(links, next)
				}
				b.ReportMetric(float64(time.Since(start))/float64(onGPU), "x-one-core")
				b.ReportMetric(onGPU.Seconds()*1e6/float64(b.N), "µs/loop")
			})
		}
	}
}
