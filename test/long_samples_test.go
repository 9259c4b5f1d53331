//go:build long

package test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func TestLongSamplesInADataLoader(t *testing.T) {
	python := startPython(t, "", "-m", "pytest", "-q", "-p", "no:cacheprovider", "../python/tests/long_samples.py")
	python.exits(0)
	t.Log(python.await(`\d+ passed.*`))
}

func TestLongSamplersChooseTorchcodecsFrames(t *testing.T) {
	const comparisons = 14 // for each video
	folder, lengths := t.TempDir(), []int{2, 6, 14, 15, 16, 37, 100, 301}
	must(t, os.Mkdir(folder+"/all", 0o700))
	for _, frames := range lengths {
		arguments := fmt.Sprintf("-f lavfi -i testsrc=s=64x48:r=30,format=yuv420p -frames:v %d -g 20", frames)
		must(t, os.Rename(testmedia.FFmpeg(t, "a.mp4", arguments), fmt.Sprintf("%s/all/%d.mp4", folder, frames)))
	}
	command := exec.Command("../.deps/loaders/bin/python", "testdata/samplers.py", folder)
	command.Env = append(os.Environ(), "PYTHONPATH=../python")
	output, err := command.CombinedOutput()
	if err != nil || strings.Count(string(output), "equal\n") != comparisons*len(lengths) {
		t.Fatalf("%v: %s", err, output)
	}
}
