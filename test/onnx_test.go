package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmodel"
)

// oneBox is a YOLOv8 for 64×48 pictures that always sees a dog of this width.
func oneBox(width float32) testmodel.Model {
	reply := make([]float32, 6*8)
	for i, value := range []float32{32, 24, width, 10, 0.1, 0.9} {
		reply[i*8] = value
	}
	m := testmodel.Constant(tensor.Of(reply, 1, 6, 8), tensor.Uint8, testmodel.Batch, 48, 64, 3)
	m.Metadata = map[string]string{"names": "{0: 'cat', 1: 'dog'}"}
	return m
}

// writeNamedModels gives a config from the manual its models, which leave every size open, and their names.
func writeNamedModels(t *testing.T, folder, config string) {
	rank := 4
	if strings.Contains(config, "clip:") {
		rank = 5
	}
	m := testmodel.Means(tensor.Float32, slices.Repeat([]int{testmodel.Any}, rank)...)
	m.Metadata = map[string]string{"names": "{0: 'person', 1: 'bicycle', 2: 'car'}"}
	for _, name := range regexp.MustCompile(`[\w-]+\.onnx`).FindAllString(config, -1) {
		m.Write(t, folder, name)
	}
	for _, name := range regexp.MustCompile(`[\w-]+\.names`).FindAllString(config, -1) {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte("a\nb\nc\nd\ne\n"), 0o600))
	}
}

func TestAModelInTheDaemonExportsTheSameBytesEachTime(t *testing.T) {
	path := testmodel.Means(tensor.Uint8, 4, 3, 8, 8).Write(t, t.TempDir(), "means.onnx")
	config := configFilef(t, `defaults: {source: "lavfi:color=0x204060:s=32x32:r=10:d=1,format=rgb24"}
pipelines: {means: [resize: {width: 8, height: 8}, layout: nchw, onnx: %q]}
streams: {a: {pipeline: means}, tiled: {pipeline: [tile: {columns: 3, rows: 2}, means]}, b: {}, c: {}}
batches: {pair: {streams: [b, c], pipeline: means}}`, path)
	first, second := export(t, config), export(t, config)
	for stream, rows := range map[string]int{"a": 1, "tiled": 6, "b": 1, "c": 1} {
		bodies := exported(t, first, stream)
		if len(bodies) != 10 || !slices.EqualFunc(bodies, exported(t, second, stream), bytes.Equal) {
			t.Fatalf("the %d messages of %s do not repeat", len(bodies), stream)
		}
		means, err := decode(t, bodies[9]).Tensors["means"].Float32s()
		if !slices.Equal(means, slices.Repeat([]float32{0x20, 0x40, 0x60}, rows)) {
			t.Errorf("%s has %v, %v", stream, means, err)
		}
	}
}

func TestAReloadTakesUpAChangedModelAndNoBadOne(t *testing.T) {
	config := configFilef(t, freePorts+`defaults: {source: %q}
streams: {s: {pipeline: [onnx: m.onnx, nms: {format: yolov8, classes: [dog]}]}, other: {}}`, smallPicture)
	save := func(m testmodel.Model) string { return m.Write(t, filepath.Dir(config), "m.onnx") }
	path := save(oneBox(20))
	p := start(t, "run", config)
	other := watchForGaps(t, p.natsURL(), "streamd.frames.other")
	unbroken := watchForGaps(t, p.natsURL(), "streamd.detections.s")
	next := listen(t, p.natsURL(), "streamd.detections.s")
	width := func() float32 {
		box, err := decode(t, next().Data).Tensors["boxes"].Float32s()
		must(t, err)
		return box[2] - box[0]
	}

	must(t, os.Truncate(path, 100))
	p.await("so nothing changes.*cut short")
	unknown := oneBox(30)
	unknown.Nodes[0].Operator = "Unheard"
	save(unknown)
	p.await("so nothing changes.*ONNX Runtime refuses the model")
	p.awaitMetric("streamd_config_last_reload_successful", 0)
	unbroken()
	if got := width(); got != 20 {
		t.Errorf("the box is %v wide", got)
	}

	save(oneBox(40))
	p.await(`reloaded the config" streams=2 started=1 stopped=1`)
	for got := width(); got != 40; got = width() {
		if got != 20 {
			t.Fatalf("the box is %v wide", got)
		}
	}
	other()
	p.terminate()
}

func TestCheckTriesTheModel(t *testing.T) {
	check := func(m testmodel.Model, keys, next string) *process {
		const text = "streams: {s: {source: a.mp4, pipeline: [resize: {width: 64, height: 48}, onnx: {model: %q%s}%s]}}"
		return start(t, "check", configFilef(t, text, m.Write(t, t.TempDir(), "m.onnx"), keys, next))
	}
	check(oneBox(20), "", ", nms: yolov8").exits(0, "onnx: m.onnx, uint8[?,48,64,3] -> float32[?,6,8]")
	check(oneBox(20), ", provider: openvino", "").exits(2, "config.yaml:1:", "the provider openvino is not available")

	open := oneBox(20)
	open.Outputs[0].Shape = nil
	check(open, "", ", nms: end_to_end").exits(2, "end_to_end expects", "[1,6,8]")

	open.Inputs[0].Shape = []int{1, testmodel.Any, testmodel.Any, 3}
	open.Weights["blocks"] = tensor.Of([]int64{-1, 5}, 2)
	open.Nodes = append(open.Nodes, testmodel.Op("Reshape", "fives", "images", "blocks"))
	open.Outputs = append(open.Outputs, testmodel.Value{Name: "fives", DType: tensor.Uint8})
	check(open, "", "").exits(2, "on uint8[1,48,64,3] nhwc, the model fails", "another size")
}

func TestANamedPipelineLeavesTheImageToThoseThatUseIt(t *testing.T) {
	check := func(before string) *process {
		const text = "pipelines: {dogs: [onnx: %q, nms: yolov8]}\nstreams: {s: {source: a.mp4, pipeline: [%s, dogs]}}"
		return start(t, "check", configFilef(t, text, oneBox(20).Write(t, t.TempDir(), "m.onnx"), before))
	}
	check("resize: {width: 64, height: 48}").exits(0, "nms: yolov8")
	check("resize: {width: 32, height: 48}").exits(2, "config.yaml:1:", "change resize at", "config.yaml:2:")
}

func TestWithoutONNXRuntimeAllElseWorks(t *testing.T) {
	t.Setenv("STREAMD_ONNXRUNTIME", t.TempDir()+"/missing.so")
	stream := freePorts + fmt.Sprintf("streams: {s: {source: %q, pipeline: [%%s]}}", smallPicture)
	export(t, configFilef(t, stream, "yolo"), "--frames", "1")
	config := configFilef(t, stream, "onnx: "+oneBox(20).Write(t, t.TempDir(), "m.onnx"))
	for _, command := range []string{"check", "run"} {
		start(t, command, config).exits(2, "pip install onnxruntime", "STREAMD_ONNXRUNTIME")
	}
}
