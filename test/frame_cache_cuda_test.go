//go:build cuda

package test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func TestCUDACachedFramesGiveTheSameBatches(t *testing.T) {
	clip := withNVDEC(t) + "/pattern-h264.mp4"
	for _, keys := range []string{
		"decoder: nvdec, pipeline: [random_resized_crop: {width: 16, height: 16}]",
		"decoder: nvdec, pipeline: [resize: {short_side: 24}, random_flip, to_dtype: float32, layout: nchw]",
	} {
		folder := t.TempDir()
		run := func(more string) [][]byte {
			dataset := datasetOf(t, clip, "clip: {frames: 2, stride: 3}, per_video: 2, shuffle: true, "+keys+more)
			return exported(t, export(t, configFilef(t, "device: cuda\n%s", dataset), "--dataset", "d"), "d")
		}
		want := run("")
		for _, state := range []string{"cold", "warm"} {
			got := run(fmt.Sprintf(", frame_cache: {folder: %q}", folder))
			files, _ := filepath.Glob(filepath.Join(folder, "*", "*.frames"))
			if !slices.EqualFunc(got, want, bytes.Equal) || len(files) == 0 {
				t.Errorf("%s: with a %s cache the batches differ, or it has no files: %v", keys, state, files)
			}
		}
	}
}
