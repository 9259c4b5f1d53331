//go:build cuda

package cuda

import (
	"cmp"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/ceil"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func pinned(tb testing.TB, e plan.Executor, size int) []byte {
	out, free, err := e.Allocate(size)
	must(tb, err)
	tb.Cleanup(free)
	return out
}

func newJob(tb testing.TB, e plan.Executor, format tensor.Format, pipeline string, fuse bool) *plan.Job {
	bound := plantest.Bind(tb, pipeline, format, fuse)
	in := plantest.Noise(tb, rand.New(rand.NewPCG(0, 0)), format)
	return &plan.Job{Plan: bound, In: in, Out: pinned(tb, e, bound.Bytes())}
}

// scaled returns a count for a GPU, and 1 for the test driver.
func scaled(e plan.Executor, count int) int {
	if onTestDriver(e) {
		return 1
	}
	return count
}

// fullSlots returns slots of their own, through each of which a full load of the job has gone once.
func fullSlots(b *testing.B, e *executor, job *plan.Job, count int) []*slot {
	return loadedSlots(b, e, job, count, slotJobs)
}

// loadedSlots is fullSlots for a load of so many frames.
func loadedSlots(b *testing.B, e *executor, job *plan.Job, count, frames int) []*slot {
	first, err := e.prepare(job)
	must(b, err)
	b.Cleanup(func() { first.pool.put(first.buffers) })
	slots := make([]*slot, count)
	for i := range slots {
		s := &slot{}
		b.Cleanup(func() {
			for _, j := range s.jobs {
				j.buffers.staged = nil
				must(b, e.do(j.buffers.free))
			}
			must(b, e.do(s.close))
		})
		for range scaled(e, frames) {
			own := &buffers{staged: first.buffers.staged} // pinning is slow
			s.jobs = append(s.jobs, &deviceJob{job: job, program: first.program, buffers: own})
			must(b, own.reserve(&e.primary, first.frameBytes, first.resultBytes))
		}
		must(b, e.do(func() error { return cmp.Or(s.open(), s.enqueue(e.kernels), s.wait()) }))
		slots[i] = s
	}
	return slots
}

// onDevice returns the device's microseconds for each of count turns of work on a stream: the median of five tries.
func onDevice(b *testing.B, e *executor, stream cu.Stream, count int, work func(turn int) error) float64 {
	times := make([]float64, scaled(e, 5))
	for try := range times {
		must(b, e.do(func() error {
			start, startErr := cu.MakeEvent(cu.BlockingSyncEvent)
			end, endErr := cu.MakeEvent(cu.BlockingSyncEvent)
			err := cmp.Or(startErr, endErr, start.Record(stream))
			for i := 0; i < count && err == nil; i++ {
				err = work(i)
			}
			if err := cmp.Or(err, end.Record(stream), end.Synchronize()); err != nil {
				return err
			}
			milliseconds, err := start.Elapsed(end)
			times[try] = 1000 * milliseconds / float64(count)
			return cmp.Or(err, cu.DestroyEvent(&start), cu.DestroyEvent(&end))
		}))
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// copyRate returns the bytes that a copy on the device reads and writes in a microsecond.
func copyRate(b *testing.B, e *executor) float64 {
	size, ends := scaled(e, 512)<<20, &buffers{}
	must(b, ends.reserve(&e.primary, 0, [2]int{size, size}))
	defer func() { must(b, e.do(ends.free)) }()
	stream := e.slots[0].stream
	return 2 * float64(size) / onDevice(b, e, stream, scaled(e, 10), func(int) error {
		return cu.MemcpyDtoDAsync(ends.results[0].address, ends.results[1].address, int64(size), stream)
	})
}

// tapped returns the places that have a weight in any result.
func tapped(taps plan.Taps) (places []int) {
	for i, weight := range taps.Weights {
		if weight != 0 {
			places = append(places, int(taps.First[i/taps.Count])+i%taps.Count)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// neededBytes counts a pass's result, and once each the samples that it depends on.
func neededBytes(pass *plan.Pass) int {
	in, needed := &pass.In, pass.Out.Bytes()
	var counted [plan.Channels][]bool
	for c := range counted {
		counted[c] = make([]bool, in.Width*in.Height)
	}
	read := func(x, y int) {
		for c, at := range in.Components {
			if seen := &counted[c][y>>at.ShiftY*in.Width+x>>at.ShiftX]; !*seen && (c == 0 || at != in.Components[0]) {
				*seen, needed = true, needed+in.DType.Size()
			}
		}
	}
	columns := tapped(pass.Columns)
	for _, y := range tapped(pass.Rows) {
		for _, x := range columns {
			if pass.Warp == nil {
				read(x, y)
				continue
			}
			m := pass.Warp.Matrix
			along := func(m []float64) int { return int(math.Floor(m[0]*float64(x) + m[1]*float64(y) + m[2])) }
			corner := image.Pt(along(m[:3]), along(m[3:]))
			for i := range 4 {
				if p := corner.Add(image.Pt(i%2, i/2)); p.In(pass.Warp.Bounds) && (i == 0 || !pass.Warp.Nearest) {
					read(p.X, p.Y)
				}
			}
		}
	}
	return needed
}

// lastKernel returns the microseconds a frame of a job's last step, in launches of a slot's load. The slots take
// turns, and between them have several times more data than the device has cache.
func lastKernel(b *testing.B, e *executor, slots []*slot) float64 {
	stream := slots[0].stream
	return onDevice(b, e, stream, b.N, func(turn int) error {
		calls := slots[turn%len(slots)].calls
		return e.kernels.make(&calls[len(calls)-1], stream)
	}) / float64(len(slots[0].jobs))
}

// BenchmarkKernel times the last step of pipelines that between them use every kind of kernel, in launches
// of 16 frames unless the name says otherwise.
func BenchmarkKernel(b *testing.B) {
	e := open(b).(*executor)
	rate := copyRate(b, e)
	b.Logf("a copy on the device reads and writes %.0f GB/s", rate/1000)
	nv12 := plantest.Format("nv12", 1920, 1080)
	for _, c := range []struct {
		name     string
		format   tensor.Format
		pipeline string
		fuse     bool
	}{
		{"yolo_720p", plantest.Format("nv12", 1280, 720), "yolo", true},
		{"yolo", nv12, "yolo", true},
		{"yolo_1520p", plantest.Format("nv12", 2688, 1520), "yolo", true},
		{"yolo_2160p", plantest.Format("nv12", 3840, 2160), "yolo", true},
		{"yolo_yuv420p", plantest.Format("yuv420p", 1920, 1080), "yolo", true},
		{"yolo_1520p_yuv420p", plantest.Format("yuv420p", 2688, 1520), "yolo", true},
		{"yolo_p010", plantest.Format("p010", 1920, 1080), "yolo", true},
		{"yolo_uint8", nv12, "yolo_uint8", true},
		{"yuv_to_rgb", nv12, "[]", true},
		{"imagenet", nv12, "imagenet", true},
		{"openai_clip", nv12, "openai_clip", true},
		{"affine_yolo", nv12, "[affine: {angle: 10}, yolo]", true},
		{"color_jitter", nv12, "color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}", true},
		{"hsv", nv12, "[yolo, convert_color: hsv]", false},
		{"to_float64", nv12, "[yolo, to_dtype: float64]", false},
		{"layout_uint8", nv12, "layout: nchw", false},
		{"layout_float32", nv12, "[to_dtype: float32, layout: nchw]", false},
	} {
		run := func(name string, frames int) {
			b.Run(name, func(b *testing.B) {
				job := newJob(b, e, c.format, c.pipeline, c.fuse)
				needed := neededBytes(&job.Plan.Steps[len(job.Plan.Steps)-1][0])
				slots := min(8, ceil.Div(64<<20, needed)) * slotJobs / frames
				took := lastKernel(b, e, loadedSlots(b, e, job, scaled(e, slots), frames))
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(took, "µs/frame")
				b.ReportMetric(100*float64(needed)/took/rate, "%-of-copy")
			})
		}
		run(c.name, slotJobs)
		if slices.Contains([]string{"yolo", "yolo_1520p", "imagenet"}, c.name) { // live frames do not wait for company
			run(c.name+"_4_frames", 4)
			run(c.name+"_1_frame", 1)
		}
	}
}
