//go:build cuda

package test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/test/plantest"
)

func TestCUDAOutputsAndRaggedRowsMatchTheCPU(t *testing.T) {
	clips, _ := filepath.Glob(withNVDEC(t) + "/*")
	const keys = `clip: {frames: 3}, per_video: 3, batch_size: 2, ragged: true, outputs: {
  sized: [random_short_side: {range: [5, 15], filter: nearest}],
  crops: {every: 2, pipeline: [three_crop: {width: 9, height: 9}, to_dtype: float32, layout: nchw]}}`
	epoch := func(device string) [][]byte {
		config := configFile(t, "device: "+device+"\n"+datasetOf(t, clips[0], keys))
		return exported(t, export(t, config, "--dataset", "d"), "d")
	}
	onCPU, onGPU := epoch("cpu"), epoch("cuda")
	if len(onCPU) != 2 || len(onGPU) != 2 {
		t.Fatalf("there are %d and %d batches", len(onCPU), len(onGPU))
	}
	for i := range onCPU {
		for name, want := range decode(t, onCPU[i]).Tensors {
			got := decode(t, onGPU[i]).Tensors[name]
			if !slices.Equal(got.Shape, want.Shape) {
				t.Fatalf("%s of batch %d has the shape %v, want %v", name, i, got.Shape, want.Shape)
			}
			if worst, _ := plantest.Difference(want.DType, got.Data, want.Data); worst > 1 {
				t.Errorf("%s of batch %d is off by %g levels", name, i, worst)
			}
		}
	}
}
