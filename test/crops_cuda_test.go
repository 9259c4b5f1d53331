//go:build cuda

package test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/test/testmedia"
)

func TestCUDACropsOutliveAFailedLaunch(t *testing.T) {
	const text = "nats: {url: %q}\ndevice: cuda\nstreams: {s: {source: %q, decoder: cpu, pipeline: " +
		"[detect: {subject: two, in_flight: 1}, nms: boxes, each_box: {pipeline: jpeg}]}}"
	config := configFilef(t, text, withTwoBoxes(t), turnedClip(t))
	want := exported(t, export(t, config), "s")
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", "cuEventSynchronize:3:701") // after the frame's pass and nms
	out := t.TempDir()
	start(t, "export", config, "--out", out).exits(0, "trying again")
	if got := exported(t, out, "s"); len(got) != 4 || !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("the %d files differ from a clean export", len(got))
	}
}

func TestCUDACropsComeFromNVDECsFrames(t *testing.T) {
	clip := withNVDEC(t) + "/pattern-h264.mp4"
	turned := testmedia.FFmpeg(t, "turned.mp4", "-display_rotation 90 -i "+clip+" -c copy")
	if log := checkCrops(t, "device: cuda", turned, "decoder: nvdec", 20); !strings.Contains(log, "decoder=nvdec") {
		t.Errorf("NVDEC was not used:\n%s", log)
	}
}

// NVDEC has at most 32 surfaces, so this shows that a frame which waits for its boxes holds none.
func TestCUDAHeldFramesDoNotStarveNVDEC(t *testing.T) {
	long := testmedia.FFmpeg(t, "long.mp4", "-stream_loop 3 -i "+withNVDEC(t)+"/pattern-h264.mp4 -c copy")
	const keys = "{source: %q, decoder: nvdec, pace: false, pipeline: [resize: {width: 8, height: 8}, " +
		"detect: {subject: nobody, in_flight: 64}, nms: boxes, each_box: {pipeline: jpeg}]}"
	p := startDaemon(t, freePorts+"device: cuda\nstreams: {s: "+keys+"}", long)
	stream := p.awaitStream("s", func(s status.Stream) bool { return s.Received >= 64 })
	if stream.Decoder != "nvdec" || p.printed("NVDEC fails") {
		t.Error(p.text())
	}
}
