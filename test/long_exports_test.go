//go:build long

package test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestLongAnExportWithNoConfigFindsWhatUltralyticsPredicts(t *testing.T) {
	folder := t.TempDir()
	for name, value := range map[string]string{
		"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false", "YOLO_CONFIG_DIR": folder,
	} {
		t.Setenv(name, value)
	}
	startPython(t, "", "testdata/exports.py", "build", folder).exits(0)
	models, _ := filepath.Glob(folder + "/*.onnx")
	for _, model := range models {
		name := strings.TrimSuffix(model, ".onnx")
		startBuilt(t, "export", "--source", name+".png", "--model", model, "--out", name).exits(0)
	}
	python := startPython(t, "", "testdata/exports.py", "compare", folder)
	python.exits(0, "nms_pose_xy: the same")
	t.Log(python.text())
}
