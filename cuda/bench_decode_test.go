//go:build cuda

package cuda

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

func cameraClip(b *testing.B, encoder, pixels string) string {
	path := filepath.Join(b.TempDir(), "camera.mp4")
	out, err := exec.Command("../cuda/bundle/camera-clip.sh", encoder, pixels, path).CombinedOutput()
	if err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return path
}

// play gives the first count frames of a clip to use. With no nvdec it decodes in software.
func play(b *testing.B, clip string, nvdec *ingest.NVDEC, count int, use func(*tensor.Frame)) {
	source, err := ingest.New(ingest.Options{Source: clip, Threads: 1, NVDEC: nvdec})
	if err != nil {
		b.Error(err)
		return
	}
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	done := 0
	err = source.Run(ctx, func(frame *tensor.Frame, _ float64) {
		defer frame.Release()
		if done < count {
			use(frame)
			done++
		}
		if done == count {
			stop()
		}
	})
	if done < count {
		b.Errorf("the clip gave only %d frames (%v)", done, err)
	}
}

// playTogether plays a clip for each of uses at once. It returns the frames a second, and the host's microseconds for
// each, from when all have had their first frame until all have had b.N more.
func playTogether(b *testing.B, clip, decoder string, uses []func(*tensor.Frame)) (rate, processors float64) {
	var starting, playing, closing sync.WaitGroup
	starting.Add(len(uses))
	playing.Add(len(uses))
	for _, use := range uses {
		closing.Go(func() {
			started := sync.OnceFunc(func() { starting.Done(); starting.Wait() })
			played := sync.OnceFunc(func() { playing.Done(); playing.Wait() })
			var nvdec *ingest.NVDEC
			if decoder == "nvdec" {
				nvdec = &ingest.NVDEC{}
				defer nvdec.Close()
			}
			left := b.N + 1
			play(b, clip, nvdec, left, func(frame *tensor.Frame) {
				use(frame)
				started()
				left--
				if left == 0 {
					played()
				}
			})
			started()
			played()
		})
	}
	starting.Wait()
	wall, processors := spend(playing.Wait)
	closing.Wait()
	frames := float64(len(uses) * b.N)
	return 1e6 * frames / wall, processors / frames
}

// toYOLO returns what takes frames to tensors on the host, one at a time.
func toYOLO(b *testing.B, e plan.Executor) func(*tensor.Frame) {
	links, _ := e.Chain(1)
	job := &plan.Job{Out: pinned(b, e, 3*640*640*4)}
	return func(frame *tensor.Frame) {
		job.In = frame.Planes
		if job.Plan == nil {
			job.Plan = plantest.Bind(b, "yolo", frame.Format, true)
		}
		if err := plan.Run(links, job); err != nil {
			b.Error(err)
		}
		job.Padded = true
	}
}

// BenchmarkDecode plays copies of a clip at once, through NVDEC and through a core each and an upload.
func BenchmarkDecode(b *testing.B) {
	e := open(b)
	for _, c := range [][2]string{{"libx264", "yuv420p"}, {"libx265", "yuv420p10le"}} {
		clip := cameraClip(b, c[0], c[1])
		for _, streams := range slices.Compact([]int{1, scaled(e, 16)}) {
			b.Run(fmt.Sprintf("%s/streams=%d", c[0], streams), func(b *testing.B) {
				for _, decoder := range []string{"software", "nvdec"} {
					uses := make([]func(*tensor.Frame), streams)
					for i := range uses {
						uses[i] = toYOLO(b, e)
					}
					rate, processors := playTogether(b, clip, decoder, uses)
					b.ReportMetric(rate, "frames/s-"+decoder)
					b.ReportMetric(processors, "µs/host-cpu-"+decoder)
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// BenchmarkNVDECAlone decodes 16 copies of a clip, and does nothing with the frames.
func BenchmarkNVDECAlone(b *testing.B) {
	uses := slices.Repeat([]func(*tensor.Frame){func(*tensor.Frame) {}}, scaled(open(b), 16))
	rate, _ := playTogether(b, cameraClip(b, "libx264", "yuv420p"), "nvdec", uses)
	b.ReportMetric(rate, "frames/s")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkNewDecoder reports how much longer a clip's first frame takes with a new decoder than with a kept one.
func BenchmarkNewDecoder(b *testing.B) {
	tries, clip := scaled(open(b), 9), cameraClip(b, "libx264", "yuv420p")
	toFirstFrame := func(nvdec *ingest.NVDEC) (milliseconds float64) {
		start := time.Now()
		play(b, clip, nvdec, 1, func(*tensor.Frame) { milliseconds = 1000 * time.Since(start).Seconds() })
		return milliseconds
	}
	var fresh, kept []float64
	for range tries {
		nvdec := &ingest.NVDEC{}
		fresh = append(fresh, toFirstFrame(nvdec))
		kept = append(kept, toFirstFrame(nvdec))
		nvdec.Close()
	}
	slices.Sort(fresh)
	slices.Sort(kept)
	b.ReportMetric(fresh[tries/2]-kept[tries/2], "ms/decoder")
	b.ReportMetric(kept[tries/2], "ms/kept")
	b.ReportMetric(0, "ns/op")
}
