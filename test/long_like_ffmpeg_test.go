//go:build long

package test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func compareWithTorchcodec(t *testing.T, args ...string) {
	script := []string{"testdata/like_ffmpeg.py", "../bin/streamd"}
	python := startProgram(t, "../.deps/loaders/bin/python", slices.Concat(script, args)...)
	python.exits(0)
	t.Log(python.text())
}

// torchcodec converts widths that 32 divides in one way, and the others in another.
func TestLongLikeFFmpegGivesTorchcodecsFrames(t *testing.T) {
	clips := slices.Clone(colourClips)
	for _, size := range []string{"64x48", "70x48", "35x21"} {
		for _, pixels := range []string{
			"yuva420p", "yuv422p", "yuv444p", "yuv411p", "yuv440p", "yuv410p", "yuvj420p", "yuvj422p", "yuvj444p",
			"yuv422p10le", "yuv444p12le", "gray", "ya8", "gray16le", "rgb48le",
		} {
			clips = append(clips, colourClip{pixels, size, ""})
		}
		for _, tags := range []string{"colorspace=bt709", "range=pc", "colorspace=bt2020nc:range=pc"} {
			clips = append(clips, colourClip{"yuv420p", size, tags}, colourClip{"yuv420p10le", size, tags})
		}
	}
	compareWithTorchcodec(t, append([]string{"frames"}, writeColourClips(t, clips)...)...)
}

func TestLongResNetAgreesWithTorchcodecAndTorchvision(t *testing.T) {
	weights := os.Getenv("STREAMD_TEST_RESNET")
	videos, _ := filepath.Glob(os.Getenv("STREAMD_TEST_FILES"))
	if weights == "" || len(videos) == 0 {
		t.Skip("set STREAMD_TEST_RESNET to resnet18's .safetensors file, and STREAMD_TEST_FILES to a glob of videos")
	}
	compareWithTorchcodec(t, append([]string{"classes", weights}, videos...)...)
}
