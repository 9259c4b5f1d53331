package test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// checkClips holds a stream's clips to a dataset's: their bytes, shapes, layouts and samples.
func checkClips(t *testing.T, device string) {
	video := testmedia.FFmpeg(t, "a.mp4", "-f lavfi -i testsrc2=s=96x64:r=30000/1001:d=1"+testmedia.H264)
	const boxed = "letterbox: {width: 48, height: 48}"
	cases := []string{
		"clip: {frames: 4}",
		"clip: {frames: 1, step: 7}, pipeline: [layout: nchw]",
		"clip: {frames: 8, stride: 2, step: 3}, pipeline: imagenet",
		"clip: {frames: 3, stride: 3, step: 1}, pipeline: [" + boxed + ", layout: ntchw]",
		"clip: {frames: 2, stride: 2, step: 11}, fuse: false, pipeline: [" + boxed + ", convert_color: gray]",
		"clip: {frames: 3, stride: 2, step: 2}, fps: 12, pipeline: [layout: ncthw]",
		"clip: {frames: 5, step: 4}, pipeline: [tile: {rows: 2, columns: 2}, " + boxed + ", layout: nchw]",
		"clip: {frames: 5, step: 4}, pipeline: [tile: {rows: 1, columns: 3}]",
	}
	var streams, datasets strings.Builder
	for i, keys := range cases {
		fmt.Fprintf(&streams, "  d%d: {source: %q, %s}\n", i, video, keys)
		fmt.Fprintf(&datasets, "  d%d: {files: %q, cache: %q, %s}\n", i, video, t.TempDir(), keys)
	}
	config := configFilef(t, "device: %s\nstreams:\n%sdatasets:\n%s", device, &streams, &datasets)
	out := export(t, config)
	for i, keys := range cases {
		name := fmt.Sprint("d", i)
		live, replayed := exported(t, out, name), exported(t, export(t, config, "--dataset", name), name)
		if len(live) != len(replayed) || len(live) < 3 {
			t.Fatalf("%s: the stream has %d clips, and the dataset %d", keys, len(live), len(replayed))
		}
		for n := range live {
			got, want := decode(t, live[n]), decode(t, replayed[n])
			for row := range want.Samples {
				sample := &want.Samples[row]
				sample.Path, sample.Label, sample.Class, sample.Row, sample.View = "", nil, "", nil, nil
			}
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("%s: clip %d differs: %+v, want %+v", keys, n, got.Metadata, want.Metadata)
			}
		}
	}
}

func TestALiveClipEqualsADatasets(t *testing.T) { checkClips(t, "cpu") }

// numbersIn returns those of the frames in a row of a message of clips, which must be nthwc and uint8.
func numbersIn(m *tensor.Message, row int) (numbers []int) {
	image := m.Tensors["image"]
	clip := slices.Collect(slices.Chunk(image.Data, len(image.Data)/image.Shape[0]))[row]
	for frame := range slices.Chunk(clip, len(clip)/image.Shape[1]) {
		numbers = append(numbers, testmedia.Number(float64(frame[len(frame)/2])))
	}
	return numbers
}

func TestASlowModelNeverChangesTheStride(t *testing.T) {
	url, camera := stockServer(t), startCamera(t)
	serve(t, url, "m", func(request *client.Message) (outputs, error) {
		time.Sleep(200 * time.Millisecond)
		var shown []int32
		for _, number := range numbersIn(&request.Message, 0) {
			shown = append(shown, int32(number))
		}
		return outputs{"shown": tensor.Of(shown, 1, len(shown))}, nil
	})
	next := listen(t, url, "streamd.detections.s")
	const config = "nats: {url: %q}\nhttp: off\nshm: %q\nstreams: {s: {source: %q, transport: shm, " +
		"clip: {frames: 4, stride: 2, step: 1}, pipeline: [detect: {subject: m, timeout: 1m}]}}"
	startDaemon(t, config, url, t.TempDir(), camera.URL)
	camera.Viewer()
	frames := time.Tick(20 * time.Millisecond)
	for n := range testmedia.CameraFrames {
		camera.Send(n, n)
		<-frames
	}
	answers := 0
	for last := 0; last < testmedia.CameraFrames-1; answers++ {
		answer := decode(t, next().Data)
		shown, _ := tensor.Values[int32](answer.Tensors["shown"])
		last = int(shown[3])
		want := fmt.Sprint([]int{last - 6, last - 4, last - 2, last})
		if fmt.Sprint(shown) != want || fmt.Sprint(answer.Samples[0].Indices) != want {
			t.Fatalf("the model saw %v, as the frames %v", shown, answer.Samples[0].Indices)
		}
	}
	if answers == testmedia.CameraFrames-6 {
		t.Error("the model kept up, so this has shown nothing")
	}
}

func TestAFilesClipsAllReachASlowReader(t *testing.T) {
	url := stockServer(t)
	subscription := subscribeUntilEnd(t, url, "frames.s")
	config := detecting(t, url, 50, "shm: "+t.TempDir(), "transport: shm, clip: {frames: 3, stride: 2, step: 2}")
	start(t, "run", config)
	first := 0
	err := readToEnd(t, subscription, func(m *client.Message) {
		time.Sleep(5 * time.Millisecond)
		if got := numbersIn(&m.Message, 0); !slices.Equal(got, []int{first, first + 2, first + 4}) {
			t.Errorf("got %v as the clip from %d", got, first)
		}
		first += 2
	})
	if !errors.Is(err, client.ErrEnded) || first != 46 {
		t.Errorf("it ended before frame %d: %v", first, err)
	}
}

func TestABatchHasAClipInEachRow(t *testing.T) {
	const config = `defaults: {source: %q, clip: {frames: 3, stride: 2}}
streams: {a: , b: {clip: {frames: 3, step: 6}}}
batches: {both: {streams: [a, b], pipeline: [letterbox: {width: 33, height: 33}]}}`
	bodies := exported(t, export(t, configFilef(t, config, testmedia.Clip(t, "n.mp4", 30, 10))), "both")
	for i, body := range bodies {
		m := decode(t, body)
		want := [][]int{{6 * i, 6*i + 2, 6*i + 4}, {6 * i, 6*i + 1, 6*i + 2}}
		for row := range want {
			if got := numbersIn(m, row); !slices.Equal(got, want[row]) || !slices.Equal(got, m.Samples[row].Indices) {
				t.Errorf("row %d of batch %d shows %v, and has %+v", row, i, got, m.Samples[row])
			}
		}
	}
	if len(bodies) != 5 {
		t.Errorf("%d batches were written", len(bodies))
	}
}
