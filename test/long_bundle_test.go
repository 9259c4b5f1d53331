//go:build long

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

// pythonWithOnlyNumPy returns a folder with a python3 that lacks what the bundle has to bring.
func pythonWithOnlyNumPy(t *testing.T) string {
	folder := t.TempDir()
	const script = `import os, pathlib, sys, venv, numpy
venv.create(sys.argv[1], symlinks=True)
os.symlink(numpy.__path__[0], next(pathlib.Path(sys.argv[1]).glob("lib/*/site-packages")) / "numpy")`
	startProgram(t, "python", "-c", script, folder).exits(0)
	return folder + "/bin"
}

func TestLongTheGPUBundleRunsOnItsOwn(t *testing.T) {
	folder := t.TempDir()
	startProgram(t, "tar", "-C", folder, "-xf", "../build/gpu-bundle.tar.xz").exits(0)
	driver := absolute(t, "../build/test-driver")
	onHost := []string{
		"PATH=" + pythonWithOnlyNumPy(t) + ":/usr/bin:/bin",
		"LD_LIBRARY_PATH=" + driver + ":" + driver + "/nvdec",
	}
	bare := func(variable string, args ...string) *process {
		command := exec.Command(args[0], args[1:]...)
		command.Dir, command.Env = folder, append(strings.Fields(variable), onHost...)
		return launch(t, command)
	}
	wantReport := func(patterns ...string) string {
		t.Helper()
		report := string(testmedia.ReadFile(t, filepath.Join(folder, "report.txt")))
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)^" + pattern).MatchString(report) {
				t.Errorf("no line of the report matches %q", pattern)
			}
		}
		return report
	}

	bare("", "gpu-bundle/run.sh").exits(0)
	report := wantReport("THIS IS THE TEST DRIVER, NOT A GPU", `glibc +glibc 2\.`, "torch +missing",
		"yolo kernel, of .* left out", "imagenet kernel, of .* left out", "Making a decoder .* left out",
		`\[not a GPU\] BenchmarkFFmpegAlone`, `\[not a GPU\] BenchmarkToClient/batch`, "Result: passed")
	excused := regexp.MustCompile("needs torch|needs compute-sanitizer|the test driver decodes nothing")
	for _, skip := range regexp.MustCompile(`(?m)^\S+ +skipped .*`).FindAllString(report, -1) {
		if !excused.MatchString(skip) {
			t.Errorf("the test driver should do for: %s", skip)
		}
	}
	if line := regexp.MustCompile(`(?m)^Benchmark.*`).FindString(report); line != "" {
		t.Errorf("a time is not marked: %s", line)
	}
	_, summary, _ := strings.Cut(report, "== Summary")
	t.Log(summary)

	must(t, os.Remove(filepath.Join(folder, "gpu-bundle/test/testdata/vectors/rgb.png")))
	bare("", "gpu-bundle/run.sh", "vectors", "shm").exits(1)
	wantReport("vectors +FAILED .* TestCUDAVectors", "shm +passed", "Result: FAILED")
	bare("STREAMD_REQUIRE_GPU=1", "gpu-bundle/run.sh").exits(1, "Result: FAILED (steps: 0 passed")
	bare("CUDA_VISIBLE_DEVICES=", "gpu-bundle/run.sh").exits(1, "no GPU")
	bare("", "gpu-bundle/run.sh", "nonsense").exits(1, `there is no step "nonsense"`)

	libraries := bare("", "sh", "-c", "ldd gpu-bundle/bin/streamd* gpu-bundle/bin/*.test gpu-bundle/bin/ffmpeg")
	libraries.exits(0)
	for _, found := range regexp.MustCompile(`(\S+) => (\S+)`).FindAllStringSubmatch(libraries.text(), -1) {
		system := regexp.MustCompile(`^lib(c|m|mvec|dl|rt|pthread|resolv|util|cuda)\.so`).MatchString(found[1])
		if !system && !strings.Contains(found[2], "gpu-bundle/") {
			t.Errorf("%s comes from outside the bundle: %s", found[1], found[2])
		}
	}
}
