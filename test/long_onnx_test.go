//go:build long

package test

import (
	"os"
	"testing"
)

func TestLongYOLOXInTheDaemonMatchesONNXRuntimeAndNumPy(t *testing.T) {
	model := os.Getenv("STREAMD_TEST_YOLOX")
	if model == "" {
		t.Skip("set STREAMD_TEST_YOLOX to yolox_nano.onnx, and STREAMD_TEST_VIDEO to a clip of people")
	}
	out := export(t, configFilef(t, `pipelines:
  tensor: [yuv_to_rgb: {order: bgr}, letterbox: {width: 416, height: 416, center: false},
           to_dtype: float32, layout: nchw]
streams:
  s:
    source: %q
    fps: 2
    outputs: {tensors: tensor, boxes: [tensor, onnx: %q, nms: {format: yolox, score: 0.25, iou: 0.45}]}
`, video(t), model), "--frames", "60")
	python := startPython(t, "", "testdata/yolox_in_daemon.py", model, out+"/s")
	python.exits(0)
	t.Log(python.await("the same.*"))
}
