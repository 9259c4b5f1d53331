//go:build long

package test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// These run the binaries that `make build` leaves, beside programs that share no code with them.

func startBuilt(t *testing.T, args ...string) *process {
	return startProgram(t, "../bin/streamd", args...)
}

// video is STREAMD_TEST_VIDEO, or a generated clip.
func video(t *testing.T) string {
	const arguments = "-f lavfi -i testsrc2=s=640x480:r=30:d=3 -pix_fmt yuv420p -g 15"
	return cmp.Or(os.Getenv("STREAMD_TEST_VIDEO"), testmedia.FFmpeg(t, "clip.mkv", arguments))
}

// compareInPython starts a subscriber. Its result waits for count messages and then for the export,
// and is how many of them had an exported twin.
func compareInPython(t *testing.T, url, folder string, count int) (result func(finishExport func()) int) {
	command := exec.Command("python", "testdata/compare.py", url, folder, fmt.Sprint(count))
	stdin, err := command.StdinPipe()
	must(t, err)
	python := launch(t, command)
	python.await("subscribed")
	return func(finishExport func()) int {
		python.await("received")
		finishExport()
		must(t, stdin.Close())
		python.exits(0)
		same, _ := strconv.Atoi(python.await(`same (\d+)`))
		return same
	}
}

func TestLongPythonGetsAFilesExportedTensors(t *testing.T) {
	url := testnats.Start(t, &server.Options{MaxPayload: 8 << 20, MaxPending: 1 << 30}).ClientURL()
	out := t.TempDir()
	config := configFilef(t, "nats: {url: %q}\nhttp: off\nstreams: {s: {source: %q, pipeline: yolo}}", url, video(t))
	startBuilt(t, "export", config, "--out", out).exits(0)
	files, _ := filepath.Glob(out + "/s/*")
	result := compareInPython(t, url, out, len(files))
	startBuilt(t, "run", config).exits(0)
	if same := result(func() {}); same != len(files) || same == 0 {
		t.Errorf("%d of %d tensors are the same", same, len(files))
	}
	t.Logf("all %d tensors are the same", len(files))
}

func TestLongPythonGetsACamerasExportedTensors(t *testing.T) {
	address := freeAddress(t)
	startProgram(t, "mediamtx", write(t, "mediamtx.yml", fmt.Sprintf(
		"{rtspAddress: %q, rtspTransports: [tcp], rtmp: false, hls: false, webrtc: false, srt: false, paths: {cam: {}}}",
		address))).await("listener opened")
	source := "rtsp://" + address + "/cam"
	startProgram(t, "ffmpeg", "-v", "error", "-nostdin", "-re", "-stream_loop", "-1", "-i", video(t), "-an", "-c", "copy",
		"-f", "rtsp", "-rtsp_transport", "tcp", source)

	config := configFilef(t, freePorts+"streams: {s: {source: %q, pipeline: yolo_uint8}}", source)
	out := t.TempDir()
	daemon := startBuilt(t, "run", config)
	daemon.await("playing")
	exporter := startBuilt(t, "export", config, "--out", out)
	exporter.await("playing")
	const count = 120
	result := compareInPython(t, daemon.natsURL(), out, count)
	same := result(func() {
		written, _ := filepath.Glob(out + "/s/*")
		testnats.Eventually(t, "the export has caught up", func() bool {
			now, _ := filepath.Glob(out + "/s/*")
			return len(now) > len(written)+30
		})
		exporter.terminate()
	})
	if same != count {
		t.Errorf("%d of %d tensors are the same", same, count)
	}
	startProgram(t, "python", "../examples/subscribe.py", daemon.natsURL()).await(`s: frame \d+, uint8 \(1, 3, 640, 640\)`)
	startProgram(t, buildExample(t), "-url", daemon.natsURL()).await(`s: frame \d+ at .*, uint8 \[1 3 640 640\]`)
	daemon.terminate()
}

// buildExample also shows that a subscriber needs no cgo.
func buildExample(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "subscribe")
	command := exec.Command("go", "build", "-o", program, "../examples/subscribe")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	launch(t, command).exits(0)
	return program
}

func TestLongRecipesMatchTheirLibraries(t *testing.T) {
	python := startProgram(t, "../.deps/peers/bin/python", "testdata/recipes.py", "../bin/streamd", video(t))
	python.exits(0, "the same class")
	t.Log(python.text())
}

func megabytes(t *testing.T, p *process, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	must(t, err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	must(t, err)
	return kibibytes * 1024 / 1e6
}

// The clip is paced so that the subscriber keeps up. Its backlog would be held by the embedded server.
func TestLongMemoryIsSmallAndFlat(t *testing.T) {
	clip := testmedia.FFmpeg(t, "clip.mp4",
		"-f lavfi -i testsrc2=s=1920x1080:r=60:d=5 -pix_fmt yuv420p -preset veryfast -g 30")
	const streams = "streams: {s: {source: %q, pipeline: yolo, loop: true}}"
	p := startBuilt(t, "run", configFilef(t, freePorts+"device: cpu\n"+streams, clip))
	next := listen(t, p.natsURL(), "streamd.frames.s")
	var resident []float64
	for seq := 0; seq < 10000; {
		seq, _ = strconv.Atoi(next().Header.Get("Streamd-Seq"))
		resident = append(resident, megabytes(t, p, "VmRSS"))
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	tenth := len(resident) / 10
	peak := megabytes(t, p, "VmHWM")
	early, late := median(resident[tenth:3*tenth]), median(resident[8*tenth:])
	t.Logf("resident: %.0f MB early, %.0f MB late, %.0f MB at most, over %d messages received",
		early, late, peak, len(resident))
	if peak >= 200 || late > early+10 {
		t.Error("memory should stay under 200 MB, and flat")
	}
	p.terminate()
}
