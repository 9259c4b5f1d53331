package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/streamd-io/streamd/daemon/config"
)

func TestCheckPrintsThePasses(t *testing.T) {
	path := configFile(t, `streams:
  gate: {source: 'rtsp://a:b@gate.example/', pipeline: yolo}
  big: {source: a, pipeline: {to_dtype: float32}}
  two:
    source: a
    outputs:
      tiles: [tile: {width: 640, height: 640}, color_jitter: {contrast: 0.1}, imagenet]
      corner: [crop: {x: 3000, width: 9, height: 9}]
batches:
  yard: {streams: [gate, big], pipeline: [yolo, detect: models.yolo, nms: yolov8]}
`)
	start(t, "check", path).exits(0,
		"gate: rtsp://gate.example -> streamd.frames.gate\n"+
			"  pass 1: yuv_to_rgb + letterbox + to_dtype + layout -> float32[1,3,640,640] nchw\n",
		"warning: there is no such file",
		"streamd.detections.gate\n",
		"batch yard: up to float32[2,3,640,640] nchw, within 20ms\n  detect: models.yolo\n  nms: yolov8\n",
		"streamd.frames.two.tiles\n"+
			"  pass 1: yuv_to_rgb + tile + color_jitter -> uint8[8,640,640,3] nhwc, "+
			"after a first reading for the mean\n  pass 2: resize",
		"warning: "+path+":8:16: crop: 9x9 at (3000, 0) reaches outside")
	const outside = ":8:16: crop: 9x9 at (3000, 0) reaches outside the image, which is 1280x720 here; move it"
	start(t, "check", path, "--frame", "1280x720").exits(2, path+outside)
	start(t, "check", path, "--frame", "3840x2160").exits(0, "uint8[1,9,9,3]")
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	for command, path := range map[string]string{"stages": "../docs/stages.md", "schema": "../configs/schema.json"} {
		want, err := os.ReadFile(path)
		must(t, err)
		if got, err := streamd(command).Output(); err != nil || string(got) != string(want) {
			t.Errorf("%s is not what `streamd %s` prints (%v); run `make generate`", path, command, err)
		}
	}
	start(t, "stages", "tile").exits(0, "| `overlap` | 0 to 0.9 | `0.2` |")
}

// documented returns the configs and the named pipelines that the manual shows.
func documented(t *testing.T) (configs []string) {
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			if !strings.Contains(block[1], "streams:") && !strings.Contains(block[1], "datasets:") {
				block[1] = "streams: {a: a.mp4}\npipelines:\n  " + strings.ReplaceAll(block[1], "\n", "\n  ")
			}
			configs = append(configs, block[1])
		}
	}
	return configs
}

func TestTheSchemaAgreesWithCheck(t *testing.T) {
	for _, name := range []string{"VIDEO", "GATE_PASSWORD", "CAMERA_PASSWORD", "HTTP_TOKEN", "NATS_TOKEN"} {
		t.Setenv(name, "a")
	}
	schema, err := jsonschema.NewCompiler().Compile("../configs/schema.json")
	must(t, err)
	judge := func(text string, valid bool) {
		var value any
		must(t, yaml.Unmarshal([]byte(text), &value))
		path := configFile(t, text)
		writeNamedModels(t, filepath.Dir(path), text)
		_, loadErr := config.Load(path)
		if schemaErr := schema.Validate(value); (loadErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("of\n%s\ncheck says %v, and the schema %v", text, loadErr, schemaErr)
		}
	}
	good := append(documented(t),
		`http: off
device: cuda:1
x-mine: 1
streams: {a: {source: a, fps: '${RATE:-5}', stall_timeout: 500ms,
  outputs: {b: yolo, c: [random_flip], d: , e: {fps: null}}}}`,
		`streams: {a: {source: a, pipeline: [regions: {r: {width: 9, height: 9}},
  random_affine: {degrees: 3, shear: [1, 2]}, yolo, normalize: {std: 2}]}}`)
	examples, _ := filepath.Glob("../configs/*.yaml")
	for _, path := range examples {
		text, err := os.ReadFile(path)
		must(t, err)
		good = append(good, string(text))
	}
	for _, text := range good {
		judge(text, true)
	}
	for _, keys := range []string{
		"sorce: a", "fps: 0", "decoder: gpu", "outputs: {a.b: yolo}", "outputs: {a: {loop: true}}",
		"pipeline: [resise: {}]", "pipeline: [detect]", "pipeline: [detect: a, nms: {format: boxes, class_scores: [1]}]",
		"pipeline: [letterbox]",
		"pipeline: [layout: chw]", "pipeline: [letterbox: {width: 9}]", "pipeline: [crop: {width: 9, height: 0}]",
		"pipeline: [affine: {matrix: [1, 2]}]",
		"pipeline: [regions: {a: {widht: 9, height: 9}}]", "pipeline: [{flip: vertical, layout: nchw}]",
	} {
		judge("streams: {a: {source: a, "+keys+"}}", false)
	}
}
