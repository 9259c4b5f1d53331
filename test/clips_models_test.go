package test

import (
	"context"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testmodel"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestAModelInTheDaemonClassifiesClips(t *testing.T) {
	// Its scores are the means of a clip's frames, so the brightest wins. Numbered frames grow brighter.
	path := testmodel.Means(tensor.Uint8, testmodel.Batch, 3, 48, 64, 3).Write(t, t.TempDir(), "means.onnx")
	config := configFilef(t, `defaults: {source: %q, clip: {frames: 3, stride: 2, step: 4}}
pipelines: {p: [resize: {width: 64, height: 48}, onnx: %q, classify: {top: 3, softmax: false}]}
streams: {alone: {pipeline: p}, a: , b: }
batches: {pair: {streams: [a, b], pipeline: p}}`, testmedia.Clip(t, "n.mp4", 20, 10), path)
	out := export(t, config)
	for _, stream := range []string{"alone", "a", "b"} {
		var got [][]int
		for _, body := range exported(t, out, stream) {
			scores, err := decode(t, body).Tensors["scores"].Float32s()
			must(t, err)
			var numbers []int
			for _, score := range scores {
				numbers = append(numbers, testmedia.Number(float64(score)))
			}
			got = append(got, numbers)
		}
		if fmt.Sprint(got) != "[[4 2 0] [8 6 4] [12 10 8] [16 14 12]]" {
			t.Errorf("the model saw these frames of %s: %v", stream, got)
		}
	}
}

func TestTheStoreKeepsATextForEachClip(t *testing.T) {
	const streams = "s: {source: %q, pace: false, clip: {frames: 2, stride: 5}, pipeline: [detect: m]}, idle: %q"
	video := testmedia.Clip(t, "n.mp4", 30, 10)
	config, url := embeddedStore(t, "folder: results", fmt.Sprintf(streams, video, startCamera(t).URL))
	p := start(t, "run", config)
	conn := patient(t, url)
	describe := func(_ context.Context, request *client.Message) (any, error) {
		return fmt.Sprint(numbersIn(&request.Message, 0)), nil
	}
	go func() { _ = client.ServeText(t.Context(), conn, "m", describe) }()
	p.await("stream ended")
	reader := readDurably(t, url, "reader", "detections.s")
	for _, want := range []string{"[0 5]", "[10 15]", "[20 25]"} {
		message, err := reader.Next(t.Context())
		must(t, err)
		if message.Text != want || fmt.Sprint(message.Samples[0].Indices) != want {
			t.Errorf("got %+v, want the clip %s", message.Metadata, want)
		}
	}
}

func TestBoxesOfAClipAreCroppedFromItsLastFrame(t *testing.T) {
	url := stockServer(t)
	serve(t, url, "m", numberOf)
	const keys = "clip: {frames: 3, stride: 4}, pipeline: [detect: m, nms: boxes, " +
		"each_box: {as: crop, pipeline: [resize: {width: 4, height: 4}]}]"
	var got []int
	for _, body := range exported(t, export(t, detecting(t, url, 36, "", keys)), "s") {
		got = append(got, testmedia.Number(float64(decode(t, body).Tensors["crop.image"].Data[0])))
	}
	if !slices.Equal(got, []int{8, 20, 32}) {
		t.Errorf("the crops show the frames %v", got)
	}
}

func TestASnapshotShowsAClipsLastFrame(t *testing.T) {
	camera := startCamera(t)
	const streams = "streams: {s: {source: %q, clip: {frames: 3, stride: 4}, pipeline: imagenet}}"
	p := startDaemon(t, freePorts+streams, camera.URL)
	url, path := p.natsURL(), filepath.Join(t.TempDir(), "s.png")
	camera.Viewer()
	camera.Send(0, 8)
	saves := func() bool { return streamd("tap", "--url", url, "s", "--save", path).Run() == nil }
	testnats.Eventually(t, "the clip is saved", saves)
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	picture, err := png.Decode(file)
	must(t, err)
	red, _, _, _ := picture.At(100, 100).RGBA()
	if number := testmedia.Number(float64(red >> 8)); number != 8 || picture.Bounds().Dx() != 224 {
		t.Errorf("the picture is %v, of frame %d", picture.Bounds(), number)
	}
}
