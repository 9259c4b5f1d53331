//go:build cuda

package test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

// These run on the test driver, after `make build`.

const illegalAddress = "CUDA_ERROR_ILLEGAL_ADDRESS"

func TestCUDAVectors(t *testing.T) { checkVectors(t, "cuda") }

func TestCUDARestartsAStreamAndLosesNoFrame(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 30, 10)
	config := configFilef(t, "device: cuda\nstreams: {s: {source: %q, pipeline: [resize: {short_side: 20}]}}", clip)
	want := exported(t, export(t, config), "s")
	faults := []string{"cuLaunchKernel:5:701", "cuMemAlloc:2:2", "cuMemHostAlloc:1:2", "cuEventSynchronize:8:701"}
	for _, fault := range faults {
		t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
		out := t.TempDir()
		start(t, "export", config, "--out", out).exits(0, "trying again")
		if got := exported(t, out, "s"); len(got) != 30 || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%s: the %d files differ from a clean export", fault, len(got))
		}
	}
}

func TestCUDAExitsWhenTheContextIsPoisoned(t *testing.T) {
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", "kernel:5:700")
	camera := startCamera(t) // which sends nothing, and so never meets the error itself
	config := configFilef(t, freePorts+"device: cuda\nstreams: {busy: 'lavfi:testsrc2=s=64x48:r=5', idle: %q}", camera.URL)
	p := start(t, "run", config)
	p.exits(1, "messages=4")
	p.await(illegalAddress)
}

func TestCUDADetectsThroughSharedMemory(t *testing.T) {
	for fault, logged := range map[string]string{
		"cuMemHostRegister:9:801": "running on the GPU",
		"cuMemHostRegister:1:801": "tensors are copied there",
	} {
		t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
		url := stockServer(t)
		out := t.TempDir()
		serve(t, url, "m", numberOf)
		const keys = "transport: shm, pipeline: [detect: m, nms: boxes]"
		start(t, "export", detecting(t, url, 12, "device: cuda\nshm: "+t.TempDir(), keys), "--out", out).exits(0, logged)
		wantEachFrame(t, exported(t, out, "s"), 12)
	}
}

func TestCUDAHandOver(t *testing.T) {
	binary, err := filepath.Abs("../bin/streamd")
	must(t, err)
	run := func(binary, device string) *process {
		config := configFile(t, "device: "+device+"\nstreams: {s: 'lavfi:color=d=0.1'}")
		command := exec.Command(binary, "export", config, "--out", "out")
		command.Dir = t.TempDir()
		return launch(t, command)
	}
	run(binary, "auto").exits(0, "running on the GPU", "test driver")
	run(binary, "cuda:3").exits(1, "the last GPU is cuda:0")

	program, err := os.ReadFile(binary)
	must(t, err)
	alone := filepath.Join(t.TempDir(), "streamd")
	must(t, os.WriteFile(alone, program, 0o700))
	run(alone, "auto").exits(0, "running on the CPU", "streamd-cuda")
	run(alone, "cuda").exits(1, "a GPU needs")

	t.Setenv("STREAMD_TEST_DRIVER_FAULT", "cuModuleLoadData:1:222")
	run(binary, "auto").exits(0, "running on the CPU", "driver 535")
}

func TestCUDAHandsOverAPipedConfig(t *testing.T) {
	binary, err := filepath.Abs("../bin/streamd")
	must(t, err)
	command := exec.Command(binary, "export", "/dev/stdin", "--out", "out")
	command.Dir = t.TempDir()
	command.Stdin = strings.NewReader("streams: {s: 'lavfi:color=d=0.1:r=10'}")
	launch(t, command).exits(0, "running on the GPU", "messages=1")
}

// without returns a build overlay in which a call of the CUDA executor does nothing.
func without(t *testing.T, call string) string {
	source, err := filepath.Abs("../cuda/slot.go")
	must(t, err)
	text, err := os.ReadFile(source)
	must(t, err)
	mutant := strings.Replace(string(text), call, "nil", 1)
	if mutant == string(text) {
		t.Fatalf("%s has moved; follow it", call)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{source: write(t, "slot.go", mutant)}})
	must(t, err)
	return write(t, "overlay.json", string(overlay))
}

// The test driver is only worth having if it notices this.
func TestCUDATestsFailWithoutTheEventWait(t *testing.T) {
	startProgram(t, "go", "test", "-tags", "cuda", "-vet", "off", "-overlay", without(t, "s.done.Synchronize()"),
		"-run", "TestAgreesWithReference/arithmetic", "../cuda").exits(1, "off by")
}

func TestCUDATestDriverServesLibavutil(t *testing.T) {
	const frames = "-f lavfi -i testsrc2=s=70x50:d=0.2 -vf format=nv12"
	direct, err := os.ReadFile(testmedia.FFmpeg(t, "a.yuv", frames))
	must(t, err)
	const roundTrip = "-init_hw_device cuda:0,primary_ctx=1 " + frames + ",hwupload,hwdownload,format=nv12"
	viaDevice, err := os.ReadFile(testmedia.FFmpeg(t, "b.yuv", roundTrip))
	if err != nil || len(direct) == 0 || !bytes.Equal(direct, viaDevice) {
		t.Errorf("frames changed on their way through the device (%v)", err)
	}
}
