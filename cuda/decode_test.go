//go:build cuda

package cuda

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// play takes a clip's frames to yolo tensors on the host, one at a time.
// It calls started after the first, and then takes b.N more.
func play(b *testing.B, e plan.Executor, options ingest.Options, out []byte, started func()) {
	defer started()
	source, err := ingest.New(options)
	if err != nil {
		b.Error(err)
		return
	}
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	links, _ := e.Chain(1)
	job, done := &plan.Job{Out: out}, 0
	err = source.Run(ctx, func(frame *tensor.Frame, _ float64) {
		defer frame.Release()
		job.In = frame.Planes
		if job.Plan == nil {
			job.Plan = plantest.Bind(b, "yolo", frame.Format, true)
		}
		if err := plan.Run(links, job); err != nil {
			b.Error(err)
		}
		started()
		job.Padded = true
		done++
		if done > b.N {
			stop()
		}
	})
	if done <= b.N {
		b.Errorf("the clip gave only %d frames (%v)", done, err)
	}
}

// BenchmarkDecode plays copies of a clip at once, through NVDEC and through a core each and an upload.
// STREAMD_CLIPS is the GPU bundle's folder of clips.
func BenchmarkDecode(b *testing.B) {
	e := open(b)
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("STREAMD_CLIPS"), "lossy-*"))
	outs := make([][]byte, scaled(e, 16))
	for i := range outs {
		outs[i] = pinned(b, e, 3*640*640*4)
	}
	for _, clip := range paths {
		for _, streams := range slices.Compact([]int{1, len(outs)}) {
			b.Run(fmt.Sprintf("%s/streams=%d", filepath.Base(clip), streams), func(b *testing.B) {
				for _, decoder := range []string{"software", "nvdec"} {
					var starting, playing sync.WaitGroup
					starting.Add(streams)
					for _, out := range outs[:streams] {
						options := ingest.Options{Source: clip, Threads: 1}
						if decoder == "nvdec" {
							options.NVDEC = &ingest.NVDEC{}
						}
						playing.Go(func() { play(b, e, options, out, sync.OnceFunc(func() { starting.Done(); starting.Wait() })) })
					}
					starting.Wait()
					wall, processors := spend(playing.Wait)
					b.ReportMetric(1e6*float64(streams*b.N)/wall, "frames/s-"+decoder)
					b.ReportMetric(processors/float64(streams*b.N), "µs/host-cpu-"+decoder)
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}
