//go:build cuda

package test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestCUDALikeFFmpegGivesTheSameBytesFromNVDEC(t *testing.T) {
	clips, _ := filepath.Glob(withNVDEC(t) + "/*")
	config := "device: cuda\nstreams:\n"
	for i, clip := range clips {
		config += fmt.Sprintf("  s%d: {source: %q, decoder: nvdec, pipeline: [yuv_to_rgb: {like: ffmpeg}]}\n", i, clip)
	}
	out := t.TempDir()
	p := start(t, "export", configFile(t, config), "--out", out)
	p.exits(0)
	if strings.Count(p.text(), "decoder=nvdec") != len(clips) {
		t.Errorf("NVDEC was not used:\n%s", p.text())
	}
	for i, clip := range clips {
		if !bytes.Equal(exportedImages(t, out, fmt.Sprint("s", i)), framesOfFFmpeg(t, clip, "format=rgb24")) {
			t.Errorf("%s differs from ffmpeg's frames", filepath.Base(clip))
		}
	}
}
