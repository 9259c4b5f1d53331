//go:build long

package test

import "testing"

func TestLongOutputsAndRaggedRowsInPyTorch(t *testing.T) {
	python := startPython(t, "", "-m", "pytest", "-q", "-p", "no:cacheprovider", "../python/tests/long_batch.py")
	python.exits(0)
	t.Log(python.await(`\d+ passed.*`))
}
