//go:build cuda

package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
	"github.com/streamd-io/streamd/test/testmedia"
)

// patternClips are encoded once, by name.
var patternClips = map[string][]byte{}

// withNVDEC lets the daemon find the test driver's stand-in, and returns the folder of the clips that suit it.
func withNVDEC(t *testing.T) string {
	t.Setenv("LD_LIBRARY_PATH", os.Getenv("LD_LIBRARY_PATH")+":"+os.Getenv("LD_LIBRARY_PATH")+"/nvdec")
	folder := t.TempDir()
	if len(patternClips) == 0 {
		startProgram(t, "../cuda/bundle/clips.sh", folder).exits(0)
		paths, _ := filepath.Glob(folder + "/*")
		for _, path := range paths {
			patternClips[filepath.Base(path)] = testmedia.ReadFile(t, path)
		}
	}
	for name, clip := range patternClips {
		must(t, os.WriteFile(filepath.Join(folder, name), clip, 0o600))
	}
	return folder
}

const severalOutputs = `outputs: {whole: [],
  small: {pipeline: [random_affine: {degrees: 9}, resize: {short_side: 30}], fps: 3, fuse: false}}`

// sameAsSoftware exports a source with a decoder, and returns what that logged.
func sameAsSoftware(t *testing.T, source, decoder string) string {
	t.Helper()
	config := func(decoder string) string {
		return configFilef(t, "device: cuda\nstreams: {s: {source: %q, decoder: %s, %s}}", source, decoder, severalOutputs)
	}
	got := t.TempDir()
	p := start(t, "export", config(decoder), "--out", got)
	p.exits(0)
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", "")
	want := export(t, config("cpu"))
	for _, output := range []string{"s/whole", "s/small"} {
		files := exported(t, want, output)
		if len(files) == 0 || !slices.EqualFunc(exported(t, got, output), files, bytes.Equal) {
			t.Errorf("%s of %s differs from its %d software-decoded files", output, filepath.Base(source), len(files))
		}
	}
	return p.text()
}

func TestCUDANVDECFramesAreReadInPlace(t *testing.T) {
	clips, _ := filepath.Glob(withNVDEC(t) + "/*")
	clips = append(clips, testmedia.FFmpeg(t, "turned.mp4", "-display_rotation 90 -i "+clips[0]+" -c copy"))
	for i, clip := range clips {
		t.Setenv("STREAMD_TEST_DRIVER_SEED", fmt.Sprint(i))
		log := sameAsSoftware(t, clip, []string{"nvdec", "auto"}[i%2])
		if !strings.Contains(log, "decoder=nvdec") || strings.Contains(log, "software") {
			t.Errorf("NVDEC was not used:\n%s", log)
		}
	}
}

func TestCUDANVDECFallsBackWithOneLine(t *testing.T) {
	check := func(source, cause string) {
		log := sameAsSoftware(t, source, "auto")
		if strings.Count(log, "not with NVDEC") != 1 || !strings.Contains(log, cause) || strings.Contains(log, "WARN") {
			t.Errorf("it should say %q once:\n%s", cause, log)
		}
		config := configFilef(t, "device: cuda\nstreams: {s: {source: %q, decoder: nvdec}}", source)
		insisting := start(t, "export", config, "--out", t.TempDir())
		insisting.exits(1, cause, "set decoder to auto")
		if insisting.printed("trying again") {
			t.Error("a refusal was tried again")
		}
	}
	check(testmedia.Clip(t, "n.mp4", 5, 10), "Cannot load libnvcuvid.so.1")

	clips := withNVDEC(t)
	clip := func(name, size, encoding string) string {
		return testmedia.FFmpeg(t, name, "-f lavfi -i testsrc=d=0.3:s="+size+" "+encoding)
	}
	check(clip("a.avi", "64x48", "-c:v mjpeg"), "this is mjpeg")
	check(clip("a.mp4", "64x48", "-pix_fmt yuv444p"), "this is yuv444p at 64x48")
	check(clip("a.mp4", "64x48", "-pix_fmt yuv420p -qp 0"), "this is High 4:4:4 Predictive")
	check(clip("a.mp4", "32x48", "-pix_fmt yuv420p"), "width 32 not within range")
	check(clip("a.webm", "65x49", "-pix_fmt yuv420p"), "at 65x49")
	check(clip("a.mkv", "64x64", "-pix_fmt yuv420p -c:v libsvtav1"), "lacking required capabilities")

	// The size changes while NVDEC still holds B-frames back.
	large := testmedia.FFmpeg(t, "large.hevc", "-i "+clips+"/pattern-hevc.mp4 -c copy")
	small := clip("small.hevc", "32x32", "-pix_fmt yuv420p -x265-params log-level=none")
	check(testmedia.FFmpeg(t, "both.hevc", "-i concat:"+large+"|"+small+" -c copy"), "width 32 not within range")
}

func TestCUDANVDECErrorsLoseNoFrame(t *testing.T) {
	clips := withNVDEC(t)
	for _, clip := range []string{"/pattern-h264.mp4", "/pattern-hevc.mp4"} {
		for fault, decoder := range map[string]string{
			"cuvidDecodePicture:9:999":  "nvdec",
			"cuvidMapVideoFrame64:9:2":  "nvdec",
			"cuvidDecodePicture:9+:999": "auto",
			"cuStreamSynchronize:4:701": "nvdec",
		} {
			t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
			log := sameAsSoftware(t, clips+clip, decoder)
			if !strings.Contains(log, "trying again") || !strings.Contains(log, "messages=26 dropped.fps=14") {
				t.Errorf("%s went unnoticed, or upset the counts:\n%s", fault, log)
			}
		}
	}
	camera, p := watchWithFault(t, "cuvidDecodePicture:1:700", "nvdec")
	camera.Send(0, 0)
	p.exits(1, "unusable until the process restarts")
}

// watchWithFault returns a camera once a daemon whose driver has a fault is its viewer.
func watchWithFault(t *testing.T, fault, decoder string) (*testmedia.Camera, *process) {
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
	camera := startCamera(t)
	p := startDaemon(t, freePorts+"device: cuda\nstreams: {s: {source: %q, decoder: %s}}", camera.URL, decoder)
	camera.Viewer()
	return camera, p
}

func TestCUDADatasetsMatchTheCPUWithEitherDecoder(t *testing.T) {
	clips, _ := filepath.Glob(withNVDEC(t) + "/*")
	const keys = `clip: {frames: 3, stride: 2}, batch_size: 2, shuffle: true,
  pipeline: [random_flip, resize: {width: 20, height: 16, filter: nearest}, layout: nchw]`
	epoch := func(device, decoder string) [][]byte {
		dataset := datasetOf(t, clips[0], keys+", decoder: "+decoder)
		return exported(t, export(t, configFile(t, "device: "+device+"\n"+dataset), "--dataset", "d"), "d")
	}
	onCPU, onGPU := epoch("cpu", "cpu"), epoch("cuda", "cpu")
	if len(onGPU) == 0 || len(onGPU) != len(onCPU) || !slices.EqualFunc(epoch("cuda", "nvdec"), onGPU, bytes.Equal) {
		t.Fatalf("NVDEC's batches differ from the %d of software", len(onGPU))
	}
	for i := range onGPU {
		got, want := decode(t, onGPU[i]).Tensors["image"], decode(t, onCPU[i]).Tensors["image"]
		worst, _ := plantest.Difference(tensor.Uint8, got.Data, want.Data)
		if worst > 1 {
			t.Errorf("batch %d is off by %g levels", i, worst)
		}
	}
}

func TestCUDAAPoisonedContextEndsADataset(t *testing.T) {
	clip := withNVDEC(t) + "/pattern-h264.mp4"
	for fault, decoder := range map[string]string{
		"kernel:5:700": "cpu", "cuvidDecodePicture:5:700": "nvdec", "cuvidCreateDecoder:1:700": "nvdec",
	} {
		t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
		keys := "clip: {frames: 3}, on_error: skip, decoder: " + decoder
		config := configFile(t, "device: cuda\n"+datasetOf(t, clip, keys))
		p := start(t, "export", config, "--dataset", "d", "--out", t.TempDir())
		p.exits(1, "unusable until the process restarts")
		p.await(illegalAddress)
	}
}

func TestCUDANVDECTakesVP9(t *testing.T) {
	clip := testmedia.FFmpeg(t, "pattern.webm",
		"-i "+withNVDEC(t)+"/pattern-hevc.mp4 -c:v libvpx-vp9 -lossless 1 -lag-in-frames 0 -deadline realtime")
	sameAsSoftware(t, clip, "nvdec")
}
