//go:build cuda

package cuda

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/cu"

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
		for range scaled(e, slotJobs) {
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

// lastKernel returns the microseconds a frame of a job's last step, in full launches. The slots take turns, and
// between them have several times more data than the device has cache.
func lastKernel(b *testing.B, e *executor, slots []*slot) float64 {
	stream := slots[0].stream
	return onDevice(b, e, stream, b.N, func(turn int) error {
		calls := slots[turn%len(slots)].calls
		return e.kernels.make(&calls[len(calls)-1], stream)
	}) / float64(len(slots[0].jobs))
}

// BenchmarkKernel times the last step of pipelines that between them use every kind of kernel.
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
		b.Run(c.name, func(b *testing.B) {
			job := newJob(b, e, c.format, c.pipeline, c.fuse)
			needed := neededBytes(&job.Plan.Steps[len(job.Plan.Steps)-1][0])
			took := lastKernel(b, e, fullSlots(b, e, job, scaled(e, min(8, divideUp(64<<20, needed)))))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took, "µs/frame")
			b.ReportMetric(100*float64(needed)/took/rate, "%-of-copy")
		})
	}
}

// BenchmarkPeers times yolo beside the libraries that the script STREAMD_PEERS finds, from the same NV12 frames on
// the device. A peer's ratio is its time over ours, and its error is from the reference, on noise.
func BenchmarkPeers(b *testing.B) {
	const batches = 8
	e := open(b).(*executor)
	for _, size := range [][2]int{{1920, 1080}, {2688, 1520}} {
		var peers []string // a benchmark runs once before it is measured
		b.Run(fmt.Sprintf("%dx%d", size[0], size[1]), func(b *testing.B) {
			job := newJob(b, e, plantest.Format("nv12", size[0], size[1]), "yolo", true)
			took, want := lastKernel(b, e, fullSlots(b, e, job, batches)), plantest.Reference(job.Plan, job.In)
			worst, _ := plantest.Difference(tensor.Float32, job.Out, want)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took, "µs/frame")
			b.ReportMetric(255*worst, "levels-off")
			if peers == nil {
				peers = runPeers(b, job, want, batches)
			}
			for _, line := range peers {
				var name string
				var theirs, off float64
				_, err := fmt.Sscan(line, &name, &theirs, &off)
				must(b, err)
				b.ReportMetric(theirs/took, "x-"+name)
				b.ReportMetric(off, "levels-off-"+name)
			}
		})
	}
}

func runPeers(b *testing.B, job *plan.Job, want []byte, batches int) []string {
	format, folder := job.Plan.Format, b.TempDir()
	var frame bytes.Buffer
	for _, plane := range job.In[:2] {
		for row := range slices.Chunk(plane.Data, plane.Stride) {
			frame.Write(row[:format.Width])
		}
	}
	paths := [2]string{filepath.Join(folder, "frame"), filepath.Join(folder, "expected")}
	must(b, cmp.Or(os.WriteFile(paths[0], frame.Bytes(), 0o600), os.WriteFile(paths[1], want, 0o600)))
	script := exec.CommandContext(b.Context(), "python3", os.Getenv("STREAMD_PEERS"),
		paths[0], fmt.Sprint(format.Width), fmt.Sprint(format.Height), paths[1], fmt.Sprint(slotJobs), fmt.Sprint(batches))
	script.Stderr = os.Stderr
	out, err := script.Output()
	must(b, err)
	return slices.Collect(strings.Lines(string(out)))
}
