//go:build cuda

package test

import "testing"

func TestCUDALiveClipsEqualADatasets(t *testing.T) { checkClips(t, "cuda") }
