//go:build cuda

package test

import (
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func TestCUDACropsOutliveAFailedLaunch(t *testing.T) {
	t.Setenv("STREAMD_TEST_DRIVER_FAULT", "cuMemHostAlloc:9:2")
	checkCrops(t, "device: cuda", turnedClip(t), "decoder: cpu", 4)
}

func TestCUDACropsComeFromNVDECsFrames(t *testing.T) {
	clip := withNVDEC(t) + "/pattern-h264.mp4"
	turned := testmedia.FFmpeg(t, "turned.mp4", "-display_rotation 90 -i "+clip+" -c copy")
	if log := checkCrops(t, "device: cuda", turned, "decoder: nvdec", 20); !strings.Contains(log, "decoder=nvdec") {
		t.Errorf("NVDEC was not used:\n%s", log)
	}
}
