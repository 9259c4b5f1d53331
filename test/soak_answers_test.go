//go:build long

package test

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmodel"
)

// The detector reads a grey thumbnail of a scrolling picture as 24 boxes. So tracks keep starting and ending, and
// nearly every crop has a size that none had before.
const answersStream = `answers: {source: 'lavfi:testsrc2=s=640x360:r=10,scroll=h=0.004:v=0.003', live: true, pipeline: [
    resize: {width: 24, height: 5, filter: area}, convert_color: gray, to_dtype: {dtype: float32, scale: true},
    layout: nchw, onnx: %q, nms: {format: yolov8, normalized: true, score: 0.1, max_detections: 8}, tracker,
    each_box: {as: kind, pipeline: [imagenet, onnx: %q, classify]},
    each_box: {as: photo, when: new_track, pipeline: jpeg},
    zones: {lines: {door: [[320, 0], [320, 360]]}, areas: {till: [[0, 180], [320, 180], [320, 360], [0, 360]]}}]}
`

// soakAnswers is what has come from the soak's stream with models in the daemon.
type soakAnswers struct{ frames, crops, photos, events int }

func (*soakAnswers) stream(t *testing.T) string {
	detector := testmodel.Model{
		Inputs:  []testmodel.Value{{Name: "images", DType: tensor.Float32, Shape: []int{1, 1, 5, 24}}},
		Outputs: []testmodel.Value{{Name: "boxes", DType: tensor.Float32, Shape: []int{1, 5, 24}}},
		Nodes:   []testmodel.Node{testmodel.Op("ReduceMean", "boxes", "images").With("axes", []int{1}).With("keepdims", 0)},
	}
	classifier := testmodel.Means(tensor.Float32, testmodel.Batch, 3, 224, 224)
	folder := t.TempDir()
	return fmt.Sprintf(answersStream, detector.Write(t, folder, "boxes.onnx"), classifier.Write(t, folder, "kinds.onnx"))
}

func (a *soakAnswers) take(t *testing.T, m *nats.Msg) {
	if m.Subject != "streamd.detections.answers" || m.Header.Get("Streamd-Body") != "" { // while max_payload is low
		return
	}
	found, err := tensor.Decode(m.Data)
	if err != nil {
		t.Error(err)
		return
	}
	a.frames++
	a.crops += found.Tensors["kind.classes"].Shape[0]
	a.photos += found.Tensors["photo.rows"].Shape[0]
	a.events += len(found.Zones)
}

func (a *soakAnswers) report(t *testing.T) {
	t.Logf("the models in the daemon answered %d frames, with %d classified crops, %d new tracks and %d zone events",
		a.frames, a.crops, a.photos, a.events)
	if min(a.frames, a.crops, a.photos, a.events) == 0 {
		t.Error("a stage after the model had nothing to do")
	}
}
