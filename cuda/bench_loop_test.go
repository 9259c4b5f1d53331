//go:build cuda

package cuda

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/internal/ceil"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/plantest"
)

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

// spend returns the microseconds that work takes, on the clock and on all processors.
func spend(work func()) (wall, processors float64) {
	used := func() int64 {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now)
		return now.Nano()
	}
	start, before := time.Now(), used()
	work()
	return time.Since(start).Seconds() * 1e6, float64(used()-before) / 1e3
}

// loop returns the microseconds a frame when streams each send count copies of a job as fast as they can.
// outs has memory for all their jobs.
func loop(b *testing.B, e plan.Executor, job *plan.Job, outs [][]byte, streams, count int) (wall, processors float64) {
	_, depth := e.Chain(1)
	wall, processors = spend(func() {
		var running sync.WaitGroup
		for stream := range streams {
			running.Go(func() {
				pump(e, count, func(i int, next *plan.Job) {
					next.Plan, next.In, next.Out, next.Padded = job.Plan, job.In, outs[stream*depth+i%depth], job.Padded
				}, func(_ int, _ *plan.Job, err error) {
					if err != nil {
						b.Error(err)
					}
				})
			})
		}
		running.Wait()
	})
	return wall / float64(streams*count), processors / float64(streams*count)
}

// BenchmarkLoop times the yolo preset from frames to tensors, both in host memory, beside its three steps on their own.
// padded is the usual case, in which a tensor's buffer has the padding from an earlier frame.
func BenchmarkLoop(b *testing.B) {
	e := open(b).(*executor)
	streams := scaled(e, 16)
	outs := make([][]byte, streams*(slotCount+1))
	for i := range outs {
		outs[i] = pinned(b, e, 3*640*640*4)
	}
	for _, c := range []struct {
		width, height int
		padded        bool
	}{{1280, 720, true}, {1920, 1080, true}, {1920, 1080, false}, {2688, 1520, true}, {3840, 2160, true}} {
		b.Run(fmt.Sprintf("%dx%d/padded=%t", c.width, c.height, c.padded), func(b *testing.B) {
			job := newJob(b, e, plantest.Format("yuv420p", c.width, c.height), "yolo", true)
			job.Padded = c.padded
			loop(b, e, job, outs, streams, scaled(e, 16)) // lets the buffers grow
			together, processors := loop(b, e, job, outs, streams, b.N)
			single, _ := loop(b, e, job, outs, 1, b.N)

			s, slowest := fullSlots(b, e, job, 1)[0], 0.0
			for i, j := range s.jobs {
				j.job = &plan.Job{Out: outs[i], Padded: c.padded}
			}
			compute := func() error { return s.compute(e.kernels) }
			steps := map[string]func() error{"upload": s.uploadAll, "compute": compute, "download": s.deliverAll}
			for name, step := range steps {
				turn := onDevice(b, e, s.stream, ceil.Div(b.N, slotJobs), func(int) error { return step() })
				alone := turn / float64(len(s.jobs))
				slowest = max(slowest, alone)
				b.ReportMetric(alone, "µs/"+name)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(together, "µs/together")
			b.ReportMetric(together/slowest, "x-slowest")
			b.ReportMetric(processors, "µs/host-cpu")
			b.ReportMetric(single, "µs/one-stream")
		})
	}
}
