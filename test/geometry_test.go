package test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func TestRotateFalseKeepsFramesAsStored(t *testing.T) {
	const config = "streams: {d: {source: %q, rotate: %t}}\ndatasets: {d: {files: %[1]q, rotate: %[2]t, cache: %q}}"
	source, err := filepath.Abs("../ingest/av/testdata/sei-rotation.ts")
	must(t, err)
	cache := t.TempDir()
	for _, rotates := range []bool{true, false, true} {
		want := map[bool][]int{true: {1, 96, 64, 3}, false: {1, 64, 96, 3}}[rotates]
		path := configFilef(t, config, source, rotates, cache)
		frames := slices.Concat(exported(t, export(t, path), "d"), exported(t, export(t, path, "--dataset", "d"), "d"))
		if len(frames) != 2*40 {
			t.Fatalf("got %d frames", len(frames))
		}
		for _, body := range frames {
			got := decode(t, body)
			s, shape := got.Samples[0], got.Tensors["image"].Shape
			if !slices.Equal(shape, want) || s.Width != want[2] || s.Height != want[1] {
				t.Fatalf("with rotate: %t, got %v and %+v", rotates, shape, s)
			}
		}
		if got := probeJSON(t, 0, "--config", path, "d"); fmt.Sprint(got["width"]) != fmt.Sprint(want[2]) {
			t.Errorf("with rotate: %t, probe says %v", rotates, got)
		}
	}
}
