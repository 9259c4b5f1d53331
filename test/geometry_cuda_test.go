//go:build cuda

package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func TestCUDANVDECFramesAreCroppedAndTurnedInPlace(t *testing.T) {
	clips := withNVDEC(t)
	const turning = " -c copy -bsf:v h264_metadata=display_orientation=insert:rotate=90"
	turned := testmedia.FFmpeg(t, "turned.mp4", "-i "+clips+"/pattern-h264-cropped.mp4"+turning)
	for _, clip := range []string{
		testmedia.AddToSampleEntry(t, turned, testmedia.Aperture(194, 148, 7, 11, 121, 90)),
		testmedia.AddToSampleEntry(t, clips+"/pattern-hevc-10bit.mp4", testmedia.Aperture(200, 150, 20, 4, 100, 140)),
	} {
		sameAsSoftware(t, clip, "nvdec")
	}
	grid, err := filepath.Abs("../ingest/av/testdata/tiled.avif")
	must(t, err)
	if log := sameAsSoftware(t, grid, "auto"); !strings.Contains(log, "this is avif") {
		t.Errorf("it does not say why NVDEC is not used:\n%s", log)
	}
}
