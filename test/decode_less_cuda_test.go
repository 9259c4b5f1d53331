//go:build cuda

package test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func TestCUDANVDECDecodesLessToTheSameResult(t *testing.T) {
	clips := withNVDEC(t)
	check := func(clip, keys, fault, logged string) {
		t.Helper()
		config := func(decoder string) string {
			return configFile(t, fmt.Sprintf("device: cuda\nstreams: {s: {source: %q, decoder: %s, %s}}", clip, decoder, keys))
		}
		t.Setenv("STREAMD_TEST_DRIVER_FAULT", "")
		want, got := exported(t, export(t, config("cpu")), "s"), t.TempDir()
		t.Setenv("STREAMD_TEST_DRIVER_FAULT", fault)
		p := start(t, "export", config("nvdec"), "--out", got)
		p.exits(0, "decoder=nvdec", logged)
		if len(want) < 2 || len(want) == 20 || !slices.EqualFunc(exported(t, got, "s"), want, bytes.Equal) || strings.Contains(p.text(), "trying again") != (logged == "trying again") {
			t.Errorf("with %s, %s differs from its %d software-decoded files:\n%s", keys, clip, len(want), p.text())
		}
	}
	const gate = "motion: {threshold: 30, area: 0.5}"
	check(clips+"/pattern-h264-cropped.mp4", gate, "", "dropped.motion")
	check(clips+"/pattern-hevc-10bit.mp4", "motion: {threshold: 20, area: 0.5}", "", "dropped.motion")
	for _, fault := range []string{"cuMemcpy2DAsync:1:999", "cuMemcpy2DAsync:9:999"} { // the decoder's copy, and the gate's
		check(clips+"/pattern-h264.mp4", gate, fault, "trying again")
	}
	check(clips+"/pattern-hevc.mp4", "fps: 1.3", "", "dropped.fps")

	check(testmedia.FFmpeg(t, "thrice.mp4", "-stream_loop 2 -i "+clips+"/pattern-h264.mp4 -c copy"), "keyframes_only: true", "", "dropped.keyframes_only=57")

	// With B-frames the decoder holds each keyframe back, and a flush would have NVDEC set up again.
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", "cuvidCreateDecoder:2:999")
	config := configFile(t, fmt.Sprintf("device: cuda\nstreams: {s: {source: %q, decoder: nvdec, keyframes_only: true}}", testmedia.Clip(t, "n.mp4", 30, 10)))
	start(t, "export", config, "--out", t.TempDir()).exits(0, "decoder=nvdec", "messages=3 dropped.keyframes_only=27")
}
