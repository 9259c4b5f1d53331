//go:build long

package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/test/plantest"
)

var heads = []string{"yolov8", "yolov8_pose", "yolov8_seg", "yolov8_obb", "rtdetr", "rtdetr_logits"}

func TestLongHeadsMatchTheirMakersPostProcessing(t *testing.T) {
	folder, source := t.TempDir(), video(t)
	startPython(t, "", "testdata/heads.py", "build", source, folder).exits(0)
	config := "streams:\n"
	for _, name := range heads {
		fit, most := "letterbox", 300
		if strings.HasPrefix(name, "rtdetr") {
			fit = "resize"
		}
		if name == "yolov8_seg" {
			most = 49 // as heads.py has it
		}
		model := fmt.Sprintf("%s: {width: 512, height: 384}, to_dtype: {dtype: float32, scale: true}, layout: nchw, onnx: %q",
			fit, filepath.Join(folder, name+".onnx"))
		config += fmt.Sprintf("  %s: {source: %q, fps: 1, outputs: {raw: [%s], "+
			"found: [%[3]s, nms: {format: %s, max_detections: %d}]}}\n",
			name, source, model, strings.TrimSuffix(name, "_logits"), most)
	}
	out := t.TempDir()
	startBuilt(t, "export", "--out", out, "--frames", "3", configFile(t, config)).exits(0)
	python := startPython(t, "", "testdata/heads.py", "compare", out)
	python.exits(0)
	t.Log(python.text())
	for _, name := range heads {
		readAsOthers(t, strings.TrimSuffix(name, "_logits"), exported(t, out, name+"/raw")[0])
	}
}

// readAsOthers wants each other format to refuse a real reply, and to name the right one.
func readAsOthers(t *testing.T, format string, body []byte) {
	executor, err := cpu.New("")
	must(t, err)
	reply := decode(t, body)
	for other := range strings.FieldsSeq(
		"boxes yolov8 yolov8_pose yolov8_seg yolov8_obb yolov5 yolox detr rtdetr end_to_end") {
		// Without names, nothing tells a last class from an angle.
		if other == format || format == "yolov8" && other == "yolov8_obb" {
			continue
		}
		nms := plantest.Parse(t, "[detect: m, nms: "+other+"]").Later[1].Later.(stages.Processor)
		it := &stages.Item{Image: plan.Image{Width: 512, Height: 384}, Samples: reply.Samples, Tensors: reply.Tensors}
		if err := nms.Start(executor)(it); err == nil || !strings.HasSuffix(err.Error(), "it looks like format "+format) {
			t.Errorf("%s read as %s: %v", format, other, err)
		}
	}
}
