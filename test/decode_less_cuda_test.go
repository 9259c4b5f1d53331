//go:build cuda

package test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

const motionGate = "motion: {threshold: 30, area: 0.5}"

// checkDecodesLess wants keys to leave out the same frames of a clip with NVDEC as with software.
func checkDecodesLess(t *testing.T, clip, keys, fault, logged string) {
	t.Helper()
	config := func(decoder string) string {
		return configFilef(t, "device: cuda\nstreams: {s: {source: %q, decoder: %s, %s}}", clip, decoder, keys)
	}
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", "")
	want := exported(t, export(t, config("cpu")), "s")
	got := t.TempDir()
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
	p := start(t, "export", config("nvdec"), "--out", got)
	p.exits(0, "decoder=nvdec", logged)
	same := slices.EqualFunc(exported(t, got, "s"), want, bytes.Equal)
	if len(want) < 2 || len(want) == 20 || !same || p.printed("trying again") != (logged == "trying again") {
		t.Errorf("with %s, %s differs from its %d software-decoded files:\n%s", keys, clip, len(want), p.text())
	}
}

func TestCUDANVDECDecodesLessToTheSameResult(t *testing.T) {
	clips := withNVDEC(t)
	checkDecodesLess(t, clips+"/pattern-h264-cropped.mp4", motionGate, "", "dropped.motion")
	checkDecodesLess(t, clips+"/pattern-hevc-10bit.mp4", "motion: {threshold: 20, area: 0.5}", "", "dropped.motion")
	checkDecodesLess(t, clips+"/pattern-hevc.mp4", "fps: 1.3", "", "dropped.fps")
	thrice := testmedia.FFmpeg(t, "thrice.mp4", "-stream_loop 2 -i "+clips+"/pattern-h264.mp4 -c copy")
	checkDecodesLess(t, thrice, "keyframes_only: true", "", "dropped.keyframes_only=57")
}

func TestCUDANVDECDecodesLessDespiteFaults(t *testing.T) {
	clips := withNVDEC(t)
	// The first is the decoder's copy, and the second the gate's.
	for _, fault := range []string{"cuMemcpy2DAsync:1:999", "cuMemcpy2DAsync:9:999"} {
		checkDecodesLess(t, clips+"/pattern-h264.mp4", motionGate, fault, "trying again")
	}

	// With B-frames the decoder holds each keyframe back, and a flush would have NVDEC set up again.
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", "cuvidCreateDecoder:2:999")
	clip := testmedia.Clip(t, "n.mp4", 30, 10)
	config := configFilef(t, "device: cuda\nstreams: {s: {source: %q, decoder: nvdec, keyframes_only: true}}", clip)
	start(t, "export", config, "--out", t.TempDir()).exits(0, "decoder=nvdec", "messages=3 dropped.keyframes_only=27")
}

// The heartbeats are at two keyframes, and then among the frames that are caught up at the end.
func TestCUDANVDECSleepsToTheSameResult(t *testing.T) {
	clips := withNVDEC(t)
	for _, name := range []string{"/pattern-h264.mp4", "/pattern-hevc.mp4"} {
		clip := testmedia.FFmpeg(t, "laps.mp4", "-stream_loop 5 -i "+clips+name+" -c copy")
		count := watchDriver(t)
		checkDecodesLess(t, clip, "motion: {threshold: 254, heartbeat: 2500ms, idle: 1s}", "", "messages=4 ")
		if decoded := count("pictures_decoded"); decoded > 50 {
			t.Errorf("%d of the 120 pictures of %s were decoded", decoded, name)
		}
		checkDecoders(t, count, 1)
	}
}
