//go:build long

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

// startPython runs the Python that has the other libraries, with the client from this checkout.
func startPython(t *testing.T, url string, args ...string) *process {
	command := exec.Command("../.deps/peers/bin/python", args...)
	command.Env = append(os.Environ(), "NATS_URL="+url, "PYTHONPATH=../python")
	return launch(t, command)
}

func TestLongTheInstalledClientRunsTheExample(t *testing.T) {
	folder := t.TempDir()
	checkout := absolute(t, "..")
	outside := func(env []string, args ...string) *process {
		command := exec.Command(args[0], args[1:]...)
		command.Dir = folder
		command.Env = append(os.Environ(), env...)
		return launch(t, command)
	}
	must(t, os.CopyFS(folder, os.DirFS("../examples/detector")))
	startPython(t, "", "testdata/detectors.py", "yolov8", folder+"/yolov8n.onnx").exits(0)
	outside(nil, "python", "-m", "pip", "wheel", "--no-deps", checkout+"/python").exits(0)
	wheels, _ := filepath.Glob(folder + "/streamd_client-*.whl")
	for _, source := range []string{wheels[0], "git+file://" + checkout + "#subdirectory=python"} {
		python := t.TempDir() + "/bin/python"
		outside(nil, "python", "-m", "venv", strings.TrimSuffix(python, "/bin/python")).exits(0)
		outside(nil, python, "-m", "pip", "install", source, "onnxruntime").exits(0)
		daemon := outside([]string{"VIDEO=" + video(t)}, checkout+"/bin/streamd", "run", "yolov8.yaml",
			"--nats-listen", "127.0.0.1:0", "--http-listen", "off")
		env := []string{"NATS_URL=" + daemon.natsURL()}
		outside(env, python, "yolov8.py", "yolov8n.onnx")
		outside(env, python, "boxes.py").await(`video frame \d\d: person 0\.\d\d at \[\d+, \d+, \d+, \d+\]`)
		daemon.terminate()
	}
}

func TestLongDETRMatchesItsImageProcessor(t *testing.T) {
	url := stockServer(t)
	out := t.TempDir()
	source := video(t)
	startPython(t, url, "testdata/detectors.py", "serve-detr")
	startBuilt(t, "export", "--out", out, "--frames", "3", configFilef(t, `nats: {url: %q}
pipelines:
  detr: [resize: {short_side: 800, antialias: true}, to_dtype: {dtype: float32, scale: true},
         normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}, layout: nchw,
         detect: {subject: models.detr, timeout: 2m}]
streams:
  s: {source: %q, fps: 1, outputs: {raw: detr, found: [detr, nms: {format: detr, score: 0.00001}]}}
`, url, source)).exits(0)
	python := startPython(t, url, "testdata/detectors.py", "detr", source, out+"/s")
	python.exits(0)
	t.Log(python.await("the same.*"))
}

func TestLongFastestDetMatchesOpenCVAndTorchvision(t *testing.T) {
	model := os.Getenv("STREAMD_TEST_FASTESTDET")
	if model == "" {
		t.Skip("set STREAMD_TEST_FASTESTDET to FastestDet.onnx, and STREAMD_TEST_VIDEO to a clip of a person")
	}
	url := stockServer(t)
	out := t.TempDir()
	example, err := os.ReadFile("../examples/detector/fastestdet.yaml")
	must(t, err)
	t.Setenv("VIDEO", video(t))
	startPython(t, url, "../examples/detector/fastestdet.py", model)
	startBuilt(t, "export", "--out", out, configFilef(t, "%snats: {url: %q}", example, url)).exits(0)
	python := startPython(t, url, "testdata/detectors.py", "fastestdet", video(t), out+"/video", model)
	python.exits(0)
	t.Log(python.await("a person.*"))
}
