//go:build long

package test

import "testing"

func TestLongDataLoadersHandOverBatchesOnTheGPU(t *testing.T) {
	python := startPython(t, "", "-m", "pytest", "-q", "-p", "no:cacheprovider", "../python/tests/long_cuda.py")
	python.exits(0)
	t.Log(python.await(`\d+ passed.*`))
}
