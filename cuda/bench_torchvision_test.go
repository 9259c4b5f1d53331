//go:build cuda

package cuda

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/plantest"
	"github.com/streamd-io/streamd/test/testmedia"
)

// BenchmarkTorchvision times presets beside the libraries that python3 has, from the same NV12 frames on the device.
// A library's ratio is its time over ours, and its error is from the reference, on noise.
func BenchmarkTorchvision(b *testing.B) {
	const batches = 8
	e := open(b).(*executor)
	for _, c := range []struct {
		name, preset  string
		width, height int
	}{{"yolo", "yolo", 1920, 1080}, {"imagenet", "imagenet", 1920, 1080}, {"yolo_1520p", "yolo", 2688, 1520}} {
		var peers string // a benchmark runs once before it is measured
		b.Run(c.name, func(b *testing.B) {
			job := newJob(b, e, plantest.Format("nv12", c.width, c.height), c.preset, true)
			took := lastKernel(b, e, fullSlots(b, e, job, scaled(e, batches)))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took, "µs/frame")
			if peers == "" {
				peers = timePeers(b, c.preset, job, batches)
			}
			for line := range strings.Lines(peers) {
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

func timePeers(b *testing.B, preset string, job *plan.Job, batches int) string {
	format := job.Plan.Format
	var frame bytes.Buffer
	for _, plane := range job.In[:2] {
		for row := range slices.Chunk(plane.Data, plane.Stride) {
			frame.Write(row[:format.Width])
		}
	}
	script := exec.CommandContext(b.Context(), "python3", "../cuda/bundle/peers.py", preset,
		testmedia.WriteFile(b, "frame", frame.Bytes()), fmt.Sprint(format.Width), fmt.Sprint(format.Height),
		testmedia.WriteFile(b, "expected", plantest.Reference(job.Plan, job.In)), fmt.Sprint(slotJobs), fmt.Sprint(batches))
	script.Stderr = os.Stderr
	out, err := script.Output()
	must(b, err)
	return string(out)
}
