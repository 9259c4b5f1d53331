//go:build cuda

package test

import "testing"

func TestCUDAHeadsFollowTheirRowsOfABatch(t *testing.T) { checkHeads(t, "cuda") }
