package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/internal/testmedia"
	"github.com/streamd-io/streamd/internal/testnats"
)

// viewer is a Python program that holds one camera's frames as tensors.
type viewer struct {
	camera *testmedia.Camera
	mutex  sync.Mutex
	sent   [testmedia.CameraFrames]time.Time
	delays []time.Duration
}

func runUntilEnd(b *testing.B, command *exec.Cmd) {
	if err := command.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	})
}

func (v *viewer) start(b *testing.B, args ...string) {
	python := exec.Command("python", append([]string{"testdata/latency.py"}, args...)...)
	python.Env, python.Stderr = append(os.Environ(), "PYTHONPATH=../../python"), os.Stderr
	lines, err := python.StdoutPipe()
	if err != nil {
		b.Fatal(err)
	}
	runUntilEnd(b, python)
	go func() {
		for scanner := bufio.NewScanner(lines); scanner.Scan(); {
			var number, held int64
			if _, err := fmt.Sscan(scanner.Text(), &number, &held); err == nil && number >= 0 && number < testmedia.CameraFrames {
				v.mutex.Lock()
				v.delays = append(v.delays, time.Unix(0, held).Sub(v.sent[number]))
				v.mutex.Unlock()
			}
		}
	}()
}

func (v *viewer) send(n int) {
	v.mutex.Lock()
	v.sent[n%testmedia.CameraFrames] = time.Now()
	v.mutex.Unlock()
	v.camera.Send(n, n)
}

func (v *viewer) take() (delays []time.Duration) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	delays, v.delays = v.delays, nil
	return slices.Sorted(slices.Values(delays))
}

// BenchmarkLatency times a frame from a camera's sending it to a Python program's holding its tensor. Each contestant has
// a camera of its own with the same footage, half a frame apart, so that they do not compete for the cores.
func BenchmarkLatency(b *testing.B) {
	footage := testmedia.Footage{Size: "1920x1080"}.Film(b)
	ours, peer := &viewer{}, &viewer{}
	for _, v := range []*viewer{ours, peer} {
		v.camera = (&testmedia.Camera{Footage: footage, PacketBytes: 1400}).Start(b)
	}
	url, config := testnats.Start(b, &server.Options{}).ClientURL(), filepath.Join(b.TempDir(), "config.yaml")
	text := fmt.Sprintf("device: cpu\nnats: {url: %q}\nhttp: off\nstreams: {s: {source: %q, pipeline: yolo, transport: shm}}", url, ours.camera.URL)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	runUntilEnd(b, exec.Command("../../bin/streamd", "run", config))
	ours.start(b, "streamd", url)
	peer.start(b, "opencv", peer.camera.URL)

	clock, n := time.NewTicker(50*time.Millisecond), 0
	defer clock.Stop()
	film := func() {
		for _, v := range []*viewer{ours, peer} {
			<-clock.C
			v.send(n)
		}
		n++
	}
	ours.camera.Viewer()
	peer.camera.Viewer()
	for range 2 * testmedia.CameraFrames { // until OpenCV has probed the stream and caught up
		film()
	}
	ours.take()
	peer.take()
	for b.Loop() {
		film()
	}
	our, their := ours.take(), peer.take()
	if min(len(our), len(their)) < b.N*95/100 {
		b.Fatalf("of %d frames, %d came through streamd and %d through OpenCV", b.N, len(our), len(their))
	}
	if our[len(our)/2] > time.Second {
		b.Fatal("the frames' numbers are misread, or the machine cannot keep up")
	}
	b.ReportMetric(0, "ns/op")
	for name, percent := range map[string]int{"p50": 50, "p99": 99} {
		a, c := our[(len(our)-1)*percent/100], their[(len(their)-1)*percent/100]
		b.ReportMetric(a.Seconds()*1000, "ms-"+name)
		b.ReportMetric(c.Seconds()*1000, "opencv-ms-"+name)
		b.ReportMetric(float64(c)/float64(a), "x-opencv-"+name)
	}
}
