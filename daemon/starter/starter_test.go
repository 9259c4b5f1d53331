package starter

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmodel"
)

const (
	anySize = testmodel.Any
	cells   = 8*12 + 4*6 + 2*3 // of the usual input
	scaled  = " | to_dtype: {dtype: float32, scale: true} | layout: nchw | "
	boxed   = "letterbox: {width: 96, height: 64}" + scaled
	stretch = "resize: {width: 96, height: 64}" + scaled
)

// export is a model with three names, which gives the same for any picture.
type export struct {
	metadata string // as key=value;key=value
	reply    tensor.Tensor
	dtype    tensor.DType
	input    []int
	masks    bool
}

// repeated returns [1,rows,columns], each row of which starts with some values and goes on with 0.1.
func repeated(rows, columns int, start ...float32) tensor.Tensor {
	row := slices.Concat(start, slices.Repeat([]float32{0.1}, columns-len(start)))
	return tensor.Of(slices.Repeat(row, rows), 1, rows, columns)
}

func raw(values int) tensor.Tensor { return repeated(values, cells, 4, 12, 20, 28) }

func picked(values int) tensor.Tensor { return repeated(30, values, 5, 5, 40, 40, 0.5, 2) }

func (e export) write(t testing.TB) string {
	if e.input == nil {
		e.input = []int{1, 3, 64, 96}
	}
	if e.dtype == "" {
		e.dtype = tensor.Float32
	}
	m := testmodel.Constant(e.reply, e.dtype, e.input...)
	if e.masks {
		m.Weights["masks"] = tensor.Of(make([]float32, 8*4*4), 1, 8, 4, 4)
		m.Nodes = append(m.Nodes, testmodel.Op("Identity", "output1", "masks"))
		m.Outputs = append(m.Outputs, testmodel.Value{Name: "output1", DType: tensor.Float32, Shape: []int{1, 8, 4, 4}})
	}
	if e.metadata != "" {
		m.Metadata = map[string]string{"names": "{0: 'cat', 1: 'dog', 2: 'bird'}"}
	}
	for line := range strings.SplitSeq(e.metadata, ";") {
		if key, value, found := strings.Cut(line, "="); found {
			m.Metadata[key] = value
		}
	}
	return m.Write(t, t.TempDir(), "m.onnx")
}

var notAStage = regexp.MustCompile(`(?s:.*pipeline:\s*- )|\s*#.*|\s*- onnx:.*`)

func stagesOf(text string) string {
	text = strings.ReplaceAll(notAStage.ReplaceAllString(text, ""), "\n      - ", " | ")
	return strings.Join(strings.Fields(text), " ")
}

func TestEachKindOfModelGetsItsPipeline(t *testing.T) {
	const detect, pose, ownNMS = "task=detect", "task=pose;kpt_shape=", ";args={'batch': 1, 'nms': True}"
	open, logits := []int{testmodel.Batch, 3, anySize, anySize}, tensor.Of([]float32{1, 2, 3}, 1, 3)
	fractions := []float32{0.5, 0.5, 0.2, 0.2}
	for name, c := range map[string]struct {
		export
		want string
	}{
		"detect":   {export{metadata: detect, reply: raw(7)}, boxed + "nms: {format: yolov8}"},
		"no names": {export{metadata: detect + ";names=", reply: raw(9)}, boxed + "nms: format: yolov8"},
		"segment":  {export{metadata: "task=segment", reply: raw(15), masks: true}, boxed + "nms: {format: yolov8_seg}"},
		"obb":      {export{metadata: "task=obb", reply: raw(8)}, boxed + "nms: {format: yolov8_obb}"},
		"pose": {
			export{metadata: pose + "[5, 3]", reply: raw(22)}, boxed + "nms: {format: yolov8_pose, keypoints: 5}",
		},
		"pose with no scores": {
			export{metadata: pose + "(6, 2)", reply: raw(19)},
			boxed + "nms: {format: yolov8_pose, keypoints: 6, keypoint_values: 2}",
		},
		"YOLOv10": {export{metadata: detect, reply: picked(6)}, boxed + "nms: {format: end_to_end}"},
		"nothing picked": {
			export{metadata: detect + ownNMS + ";names=['a', 'b']", reply: tensor.Of(make([]float32, 36), 1, 6, 6)},
			boxed + "nms: {format: end_to_end}",
		},
		"picked masks": {
			export{metadata: "task=segment;end2end=True", reply: picked(14), masks: true},
			boxed + "nms: {format: end_to_end_seg}",
		},
		"picked poses": {
			export{metadata: pose + "[2, 3]" + ownNMS, reply: picked(12)},
			boxed + "nms: {format: end_to_end_pose, keypoints: 2}",
		},
		"picked angles": {export{metadata: "task=obb", reply: picked(7)}, boxed + "nms: {format: end_to_end_obb}"},
		"RT-DETR":       {export{metadata: detect, reply: repeated(30, 7, fractions...)}, stretch + "nms: {format: rtdetr}"},
		"RT-DETR of two classes": {
			export{metadata: detect + ";names=['a', 'b']", reply: repeated(30, 6, fractions...)},
			stretch + "nms: {format: rtdetr}",
		},
		"RT-DETR that picks": {
			export{metadata: detect, reply: repeated(30, 6, 0.5, 0.5, 0.2, 0.2, 0.3, 1)},
			stretch + "nms: {format: end_to_end_rtdetr}",
		},
		"dynamic": {
			export{metadata: detect + ";imgsz=[64, 96];stride=32;args={'dynamic': True}", reply: raw(7), input: open},
			"letterbox: {width: 96, height: 64, stride: 32}" + scaled + "nms: {format: yolov8}",
		},
		"half, grey and a batch": {
			export{metadata: detect, reply: raw(7), dtype: tensor.Float16, input: []int{4, 1, 64, 96}},
			"letterbox: {width: 96, height: 64} | convert_color: gray | to_dtype: {dtype: float16, scale: true} | " +
				"layout: nchw | nms: {format: yolov8}",
		},
		"bytes": {
			export{metadata: detect, reply: raw(7), dtype: tensor.Uint8, input: []int{1, 64, 96, 3}},
			"letterbox: {width: 96, height: 64} | layout: nhwc | nms: {format: yolov8}",
		},
		"classify": {
			export{metadata: "task=classify;imgsz=32", reply: logits, input: open},
			"resize: {short_side: 32, antialias: true} | center_crop: {width: 32, height: 32}" + scaled +
				"classify: {top: 3, softmax: false}",
		},
		"YOLOv5": {
			export{metadata: "stride=32", reply: repeated(3*cells, 8, 40, 40, 9, 9)}, boxed + "nms: {format: yolov5}",
		},
		"YOLOv5's classifier": {
			export{metadata: "stride=32", reply: logits, input: []int{1, 3, 32, 32}},
			"resize: {short_side: 32} | center_crop: {width: 32, height: 32} | to_dtype: {dtype: float32, scale: true} | " +
				"normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]} | layout: nchw | classify: {top: 3}",
		},
		"YOLOv5 of one class": {
			export{metadata: "stride=32;names=['a']", reply: repeated(3*cells, 6, 40, 40, 9, 9, 0.1, 1)},
			boxed + "nms: {format: yolov5}",
		},
		"picked boxes of one class, and no task": {
			export{metadata: "stride=32;names=['a']", reply: repeated(30, 6, 5, 5, 40, 40, 0.1, 0)},
			boxed + "nms: {format: end_to_end}",
		},
		"YOLOv9": {export{metadata: "stride=32", reply: raw(7)}, boxed + "nms: {format: yolov8}"},
		"YOLOX": {
			export{reply: repeated(cells, 8, 0.3, -0.2, 1.9, 2)},
			"letterbox: {width: 96, height: 64, center: false} | convert_color: bgr | to_dtype: float32 | " +
				"layout: nchw | nms: format: yolox",
		},
		"YOLOv6": {export{reply: repeated(cells, 8, 40, 40, 9, 9, 1)}, boxed + "nms: format: yolov5"},
	} {
		start, err := New(Request{Source: "lavfi:color", Model: c.write(t)})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := stagesOf(start.Text); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestAModelThatSaysTooLittleGetsADraftThatLoads(t *testing.T) {
	t.Setenv("SOURCE", "clip.mp4")
	const camera = "rtsp://viewer:hunter2@cam.example/main"
	open := []int{1, 3, anySize, anySize}
	for _, c := range []struct {
		export
		cause, line string
	}{
		{export{reply: tensor.Of(make([]float32, 8*4*6), 1, 8, 4, 6)}, "no task", "gives [1,8,4,6]"},
		{export{reply: tensor.Of(make([]float32, 10), 1, 10)}, "no task", "- classify:\n          top: 5\n"},
		{export{reply: raw(8)}, "no task", "may also be yolov8_obb"},
		{export{reply: picked(6)}, "no task", "format: end_to_end"},
		{export{reply: repeated(cells, 8, 40, 40, 9, 9)}, "no task", "format: yolov5"}, // as a YOLOX that decodes
		{export{reply: repeated(cells, 8, 0.5, 0.5, 0.1, 0.1)}, "no task", "format: yolov5"},
		{export{reply: raw(7), input: []int{1, 3, 8, 64, 96}}, "clips", "clip: {frames: 8,"},
		{export{metadata: "task=detect", reply: raw(7), input: open}, "no imgsz", "height: 640}  # check: the size"},
		{export{metadata: "task=depth\nx: y", reply: raw(7)}, `task is "depth\nx: y"`, "raw outputs"},
		{export{metadata: "task=detect", reply: raw(9)}, "[1,9,126], are not those of the task detect with 3", "raw"},
		{export{metadata: "task=detect", reply: repeated(9, 8, 40)}, "not those of the task", "format: yolov5"},
		{export{metadata: "task=segment", reply: raw(7)}, "not those of the task segment", "raw"},
		{export{metadata: "task=classify", reply: raw(7)}, "not those of the task classify", "raw"},
		{export{metadata: "task=pose", reply: raw(58)}, "no kpt_shape", "keypoints: 17"},
		{export{metadata: "stride=32", reply: repeated(9, 16), masks: true}, "YOLOv5's masks", "raw"},
	} {
		_, err := New(Request{Source: camera, Model: c.write(t), Program: "bin/streamd"})
		if err == nil {
			t.Errorf("%s: it is accepted", c.cause)
			continue
		}
		parts := strings.Split(err.Error(), "\n\n")
		if len(parts) != 3 || !strings.Contains(parts[0], c.cause) || !strings.Contains(parts[1], c.line) ||
			parts[2] != "Then run: SOURCE='…' bin/streamd run my.yaml" || strings.Contains(parts[1], "hunter") {
			t.Errorf("%s: %v", c.cause, err)
		} else if _, err := config.Parse("my.yaml", []byte(parts[1])); err != nil {
			t.Errorf("%s: %v in\n%s", c.cause, err, parts[1])
		}
	}
}

func TestInputsPastTheLimitsAreRefused(t *testing.T) {
	for want, e := range map[string]export{
		"1 or 3 channels": {reply: raw(7), input: []int{1, 4, 64, 96}},
		"16384 pixels":    {metadata: "imgsz=99999999999999999999", reply: raw(7), input: []int{1, 3, anySize, anySize}},
		"1 GiB":           {reply: raw(7), input: []int{1, 3, 16000, 16000}},
	} {
		_, err := New(Request{Source: "a.mp4", Model: e.write(t)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func FuzzMetadataGivesOnlyWellFormedConfigs(f *testing.F) {
	f.Add("pose", "[17, 3]", uint8(58), uint8(9))
	f.Add("detect", "[0, 99999999999]", uint8(0), uint8(6))
	f.Add("a\n- b: [", "32", uint8(9), uint8(8))
	f.Fuzz(func(t *testing.T, task, numbers string, rows, columns uint8) {
		file := &onnxfile.Model{
			Input:    onnxfile.Value{Type: onnxfile.Float32, Axes: make([]onnxfile.Axis, 4)},
			Outputs:  make([]onnxfile.Value, 1),
			Metadata: map[string]string{"task": task, "kpt_shape": numbers, "imgsz": numbers, "stride": numbers},
			Classes:  []string{"a", "b", "c"},
		}
		head := tensor.Of(make([]float32, int(rows)*int(columns)), 1, int(rows), int(columns))
		m := &model{Model: file, outputs: []tensor.Tensor{head}}
		if m.settleImage() != nil {
			return
		}
		text := m.choose().write(m, "a.mp4", "m.onnx", false)
		if _, err := strict.Parse("c", []byte(text)); err != nil {
			t.Errorf("%v in\n%s", err, text)
		}
	})
}
