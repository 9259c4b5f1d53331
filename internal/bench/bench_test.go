package bench

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/plantest"
	"github.com/streamd-io/streamd/tensor"
)

// frames returns several, so that none stays in a core's own caches.
func frames(b *testing.B, size string) (all []*tensor.Frame) {
	source, err := ingest.New(ingest.Options{Source: "lavfi:testsrc2=rate=4:duration=1:size=" + size})
	if err == nil {
		err = source.Run(context.Background(), func(frame *tensor.Frame, _ float64) {
			all = append(all, frame)
			b.Cleanup(frame.Release)
		})
	}
	must(b, err)
	return all
}

// BenchmarkYOLO takes yuv420p to 3×640×640 float32 on one core. The contestants take turns on each
// frame, and each is judged by its median.
func BenchmarkYOLO(b *testing.B) {
	executor, err := cpu.New(os.Getenv("STREAMD_CPU"))
	must(b, err)
	for _, size := range []string{"1280x720", "1920x1080", "2688x1520"} {
		b.Run(size, func(b *testing.B) { race(b, executor, frames(b, size)) })
	}
}

func race(b *testing.B, executor plan.Executor, inputs []*tensor.Frame) {
	bound := plantest.Bind(b, "yolo", inputs[0].Format, true)
	peers, free := Swscale(bound.Format, bound.Output().Width, bound.Steps[0][0].Content)
	defer free()
	out, release, err := executor.Allocate(bound.Bytes())
	must(b, err)
	defer release()
	links, _ := executor.Chain(1)
	job := &plan.Job{Plan: bound}
	contestants := append([]Peer{{executor.Name(), func(in *[3]tensor.Plane, out []byte) {
		job.In, job.Out = *in, out
		_ = plan.Run(links, job)
	}}}, peers...)

	times := make([][]time.Duration, len(contestants))
	for turn := 0; b.Loop(); {
		for i, contestant := range contestants {
			turn++
			start := time.Now()
			contestant.Run(&inputs[turn%len(inputs)].Planes, out)
			times[i] = append(times[i], time.Since(start))
		}
	}

	want := plantest.Reference(bound, inputs[0].Planes)
	var medians []float64
	var table string
	for i, contestant := range contestants {
		medians = append(medians, median(times[i]))
		contestant.Run(&inputs[0].Planes, out)
		worst, bias := plantest.Difference(tensor.Float32, out, want)
		table += fmt.Sprintf("\n%-20s %6.3f ms, off by at most %3.0f levels, on average %+.3f", contestant.Name, medians[i], 255*worst, 255*bias)
	}
	b.Log(table)
	report(b, medians[0], medians[1:])
}

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

// median is in milliseconds.
func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}

func report(b *testing.B, ours float64, peers []float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "ms/frame")
	b.ReportMetric(slices.Min(peers)/ours, "x-fastest-peer")
}
