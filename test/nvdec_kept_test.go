//go:build cuda

package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// watchDriver returns the function that reads one of the test driver's counts, for the next process to start.
func watchDriver(t *testing.T) func(name string) int {
	path := filepath.Join(t.TempDir(), "counts.json")
	t.Setenv("STREAMD_TEST_DRIVER_COUNTS", path)
	return func(name string) int {
		var counts map[string]int
		must(t, json.Unmarshal(testmedia.ReadFile(t, path), &counts))
		return counts[name]
	}
}

// checkDecoders is for a process that has ended.
func checkDecoders(t *testing.T, count func(string) int, most int) {
	t.Helper()
	made, destroyed := count("decoders_made"), count("decoders_destroyed")
	if made < 1 || made > most || destroyed != made {
		t.Errorf("%d decoders were made and %d destroyed, want at most %d and all", made, destroyed, most)
	}
}

// checkNoStalls is for a process that is still running.
func checkNoStalls(t *testing.T, count func(string) int) {
	t.Helper()
	for _, name := range []string{"null_stream_calls", "device_frees", "pinned_frees", "context_syncs"} {
		if count(name) != 0 {
			t.Errorf("%s is %d", name, count(name))
		}
	}
}

func exportDataset(t *testing.T, files, keys string) [][]byte {
	t.Helper()
	return exported(t, export(t, configFile(t, "device: cuda\n"+datasetOf(t, files, keys)), "--dataset", "d"), "d")
}

// The two H.264 clips share a decoder, though they differ in their crop, their range and their matrix.
func TestCUDANVDECKeptDecodersChangeNoBatch(t *testing.T) {
	clips := withNVDEC(t) + "/pattern-h*"
	const keys = `clip: {frames: 2, stride: 3}, per_video: 4, place: random, batch_size: 2, shuffle: true, workers: 1,
  pipeline: [resize: {width: 20, height: 16, filter: nearest}], decoder: `
	want := exportDataset(t, clips, keys+"cpu")
	if len(want) < 8 || !slices.EqualFunc(exportDataset(t, clips, keys+"nvdec"), want, bytes.Equal) {
		t.Errorf("NVDEC's batches differ from the %d of software", len(want))
	}
}

func TestCUDANVDECMakesOneDecoderForEachWorkerAndFormat(t *testing.T) {
	withNVDEC(t)
	folder := t.TempDir()
	for i, tuning := range []string{"ref=1:bframes=0", "ref=2:open-gop=1", "ref=3:cabac=0", "colormatrix=bt709"} {
		clip := testmedia.FFmpeg(t, "a.mp4", "-f lavfi -i testsrc=s=48x16:d=2 -pix_fmt yuv420p -g 4 -x264-params "+tuning)
		for n := range 25 {
			must(t, os.Symlink(clip, fmt.Sprintf("%s/%d-%d.mp4", folder, i, n)))
		}
	}
	const keys = "decoder: nvdec, workers: 2, clip: {frames: 1}, batch_size: 50, "
	for sampling, batches := range map[string]int{"per_video: 10, shuffle: true": 20, "per_video: 1, shuffle: false": 2} {
		count := watchDriver(t)
		if got := len(exportDataset(t, folder+"/*", keys+sampling)); got != batches {
			t.Errorf("%s gave %d batches", sampling, got)
		}
		checkDecoders(t, count, 2)
	}
}

func TestCUDANVDECKeepsItsDecoderAcrossFlushes(t *testing.T) {
	withNVDEC(t)
	const openGOPs = " -pix_fmt yuv420p -x264-params keyint=8:scenecut=0:bframes=3:b-adapt=0:open-gop=1"
	clip := testmedia.FFmpeg(t, "open.mp4", "-f lavfi -i testsrc=s=64x48:r=8:d=20"+openGOPs)
	count := watchDriver(t)
	config := configFilef(t, "device: cuda\nstreams: {s: {source: %q, decoder: nvdec, fps: 0.5}}", clip)
	start(t, "export", config, "--out", t.TempDir()).exits(0, "messages=10 ")
	checkDecoders(t, count, 1)
}

func TestCUDAALoopAndItsMotionGateStallNoOtherStream(t *testing.T) {
	clip := withNVDEC(t) + "/pattern-h264.mp4"
	count := watchDriver(t)
	const keys = "decoder: nvdec, loop: true, pace: false, " + motionGate
	p := startDaemon(t, freePorts+"device: cuda\nstreams: {s: {source: %q, %s}}", clip, keys)
	p.await("decoder=nvdec")
	testnats.Eventually(t, "it has played five times", func() bool { return count("pictures_decoded") > 100 })
	checkNoStalls(t, count)
	p.terminate()
	checkDecoders(t, count, 1)
}

func TestCUDAACamerasRetriesStallNoOtherStream(t *testing.T) {
	withNVDEC(t)
	count := watchDriver(t)
	camera := (&testmedia.Camera{Footage: testmedia.Footage{Size: "160x120"}.Film(t)}).Start(t)
	p := startDaemon(t, freePorts+"device: cuda\nstreams: {s: {source: %q, decoder: nvdec}}", camera.URL)
	for visit := range 3 {
		disconnect := camera.Viewer()
		camera.Send(10*visit, 10*visit+9)
		p.await("decoder=nvdec")
		testnats.Eventually(t, "it decodes", func() bool { return count("pictures_decoded") >= 10*(visit+1) })
		disconnect()
	}
	camera.Viewer()
	checkNoStalls(t, count)
	p.terminate()
	checkDecoders(t, count, 1)
}
