//go:build long

package test

import "testing"

func TestLongTheRandomStagesAreTorchvisions(t *testing.T) {
	const tests = "../python/tests/long_augmentations.py"
	python := startPython(t, "", "-m", "pytest", "-q", "-p", "no:cacheprovider", tests)
	python.exits(0)
	t.Log(python.await(`\d+ passed.*`))
}
