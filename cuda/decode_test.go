//go:build cuda

package cuda

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/plantest"
	"github.com/streamd-io/streamd/tensor"
)

// play returns how long b.N frames of a clip take from their packets to yolo tensors on the host.
func play(b *testing.B, e plan.Executor, clip string, nvdec *ingest.NVDEC) time.Duration {
	source, err := ingest.New(ingest.Options{Source: clip, NVDEC: nvdec})
	if err != nil {
		b.Fatal(err)
	}
	out, free, err := e.Allocate(3 * 640 * 640 * 4)
	if err != nil {
		b.Fatal(err)
	}
	defer free()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	links, _ := e.Chain(1)
	job, done := &plan.Job{Out: out}, 0
	var start, end time.Time
	err = source.Run(ctx, func(frame *tensor.Frame, _ float64) {
		defer frame.Release()
		if job.In = frame.Planes; job.Plan == nil {
			job.Plan = plantest.Bind(b, "yolo", frame.Format, true)
		}
		if err := plan.Run(links, job); err != nil {
			b.Error(err)
		}
		switch done++; done {
		case 1:
			start = time.Now()
		case b.N + 1:
			end = time.Now()
			stop()
		}
	})
	if done <= b.N {
		b.Fatalf("the clip gave only %d frames (%v)", done, err)
	}
	return end.Sub(start)
}

// BenchmarkDecode takes one frame at a time through NVDEC, and through one core and an upload.
// STREAMD_CLIPS is the GPU bundle's folder of clips.
func BenchmarkDecode(b *testing.B) {
	e := open(b)
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("STREAMD_CLIPS"), "lossy-*"))
	for _, clip := range paths {
		b.Run(filepath.Base(clip), func(b *testing.B) {
			software, hardware := play(b, e, clip, nil), play(b, e, clip, &ingest.NVDEC{})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(hardware.Seconds()*1e6/float64(b.N), "µs/frame")
			b.ReportMetric(float64(software)/float64(hardware), "x-software")
		})
	}
}
