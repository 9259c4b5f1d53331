package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/testmedia"
	"github.com/streamd-io/streamd/internal/testnats"
)

// BenchmarkManyCameras compares what a small camera costs among 20 and among 200, with every expectation set.
// An operation is a frame from each.
func BenchmarkManyCameras(b *testing.B) {
	footage := testmedia.Footage{Size: "160x120"}.Film(b)
	few, many := costOfCameras(b, footage, 20), costOfCameras(b, footage, 200)
	b.ReportMetric(0, "ns/op")
	for unit := range few {
		b.ReportMetric(few[unit], unit+"-of-20")
		b.ReportMetric(many[unit], unit+"-of-200")
	}
}

func costOfCameras(b *testing.B, footage *testmedia.Footage, count int) map[string]float64 {
	camera := (&testmedia.Camera{Footage: footage, PacketBytes: 1400}).Start(b)
	address, config := fmt.Sprint("127.0.0.1:", testnats.FreePort(b)), filepath.Join(b.TempDir(), "config.yaml")
	text := fmt.Appendf(nil, `device: cpu
nats: {listen: "127.0.0.1:0"}
http: %q
defaults: {source: %q, pipeline: [letterbox: {width: 96, height: 96}], expect: {min_fps: 4, max_age: 1s, max_frozen: 10s, max_black: 10s}}
streams:
`, address, camera.URL)
	for i := range count {
		text = fmt.Appendf(text, "  cam%d: {}\n", i)
	}
	must(b, os.WriteFile(config, text, 0o600))
	daemon := exec.Command("../../bin/streamd", "run", config)
	runUntilEnd(b, daemon)
	defer func() { must(b, daemon.Process.Signal(syscall.SIGTERM)) }()

	const interval = 200 * time.Millisecond
	clock, next := time.Tick(interval), 0
	film := func(frames int) {
		for range frames {
			camera.Send(next, next)
			camera.Jump(interval / 2) // the footage has ten frames a second
			next++
			<-clock
		}
	}
	film(testmedia.CameraFrames)
	before, spent := published(b, address), gauge(b, address, "process_cpu_seconds_total")
	film(b.N)
	spent = gauge(b, address, "process_cpu_seconds_total") - spent
	after := published(b, address)
	for i := range after {
		after[i] -= before[i]
	}
	return map[string]float64{
		"least-percent-published": math.Min(100*float64(slices.Min(after))/float64(b.N), 100),
		"cpu-ms-a-frame":          spent * 1000 / float64(b.N*count),
		"MB":                      gauge(b, address, "process_resident_memory_bytes") / 1e6,
	}
}

func fetch(b *testing.B, url string) []byte {
	response, err := http.Get(url)
	must(b, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(b, err)
	return body
}

func gauge(b *testing.B, address, name string) float64 {
	value, err := strconv.ParseFloat(string(regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(fetch(b, "http://"+address+"/metrics"))[1]), 64)
	must(b, err)
	return value
}

func published(b *testing.B, address string) (counts []int64) {
	var report status.Report
	must(b, json.Unmarshal(fetch(b, "http://"+address+"/api/v1/streams"), &report))
	for _, stream := range report.Streams {
		counts = append(counts, int64(stream.Outputs[0].Published))
	}
	return counts
}
