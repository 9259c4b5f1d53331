package test

import (
	"bytes"
	"context"
	"fmt"
	"image/jpeg"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testmodel"
	"github.com/streamd-io/streamd/test/testnats"
)

const findTwo = "detect: two, nms: boxes"

// twoBoxes finds the same in each row. As crops they are theirRectangles.
func twoBoxes(request *client.Message) (outputs, error) {
	n := len(request.Samples)
	return outputs{
		"boxes":   tensor.Of(slices.Repeat([]float32{3.5, 5, 24.2, 40, 27, 1.9, 46, 14.1}, n), n, 2, 4),
		"scores":  tensor.Of(slices.Repeat([]float32{0.9, 0.8}, n), n, 2),
		"classes": tensor.Of(make([]int32, 2*n), n, 2),
	}, nil
}

var theirRectangles = []string{"{x: 3, y: 5, width: 22, height: 35}", "{x: 27, y: 1, width: 19, height: 14}"}

func withTwoBoxes(t *testing.T) (url string) {
	url = stockServer(t)
	serve(t, url, "two", twoBoxes)
	return url
}

func serveText(t *testing.T, url, subject string, model func(*client.Message) any) {
	conn := testnats.Connect(t, url)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		answer := func(_ context.Context, request *client.Message) (any, error) { return model(request), nil }
		_ = client.ServeText(t.Context(), conn, subject, answer)
	}()
	t.Cleanup(func() { <-ended })
}

func messagesIn(t *testing.T, folder, stream string, count int) (messages []*tensor.Message) {
	t.Helper()
	for _, body := range exported(t, folder, stream) {
		messages = append(messages, decode(t, body))
	}
	if len(messages) != count {
		t.Fatalf("%s has %d messages, not %d", stream, len(messages), count)
	}
	return messages
}

func wantValues[T tensor.Element](t *testing.T, m *tensor.Message, name string, want ...T) {
	t.Helper()
	if got, err := tensor.Values[T](m.Tensors[name]); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s of message %d is %v, not %v (%v)", name, m.Seq, got, want, err)
	}
}

// checkCrops exports the crops of a source beside what crop and the same stages make of it, and returns the log.
func checkCrops(t *testing.T, top, source, keys string, frames int) string {
	const color, inner = "yuv_to_rgb: {matrix: bt2020}", "resize: {short_side: 12, antialias: true}, " +
		"center_crop: {width: 12, height: 12}, to_dtype: float32, layout: nchw"
	list := fmt.Sprintf("each: [%s, %s, each_box: {pipeline: [%s]}, each_box: {as: file, pipeline: jpeg}]",
		color, "detect: {subject: two, in_flight: 64}, nms: boxes", inner)
	for i, rectangle := range theirRectangles {
		const alone = ", image%d: [%s, crop: %s, %s], jpeg%[1]d: [%[2]s, crop: %[3]s, jpeg]"
		list += fmt.Sprintf(alone, i, color, rectangle, inner)
	}
	const text = "nats: {url: %q}\n%s\nstreams: {s: {source: %q, outputs: {%s}, %s}}"
	out := t.TempDir()
	p := start(t, "export", configFilef(t, text, withTwoBoxes(t), top, source, list, keys), "--out", out)
	p.exits(0)
	each := messagesIn(t, out, "s/each", frames)
	for own, name := range map[string]string{"image": "crop.image", "jpeg": "file.jpeg"} {
		for i := range theirRectangles {
			for frame, alone := range messagesIn(t, out, fmt.Sprint("s/", own, i), frames) {
				crops := rows.Split(each[frame].Tensors, name)
				if len(crops) != 2 || !bytes.Equal(crops[i].Data, alone.Tensors[own].Data) {
					t.Fatalf("row %d of %s differs in frame %d", i, name, frame)
				}
			}
		}
	}
	wantValues(t, each[0], "crop.rows", int32(0), 1)
	picture, err := jpeg.DecodeConfig(bytes.NewReader(each[0].Tensors["file.jpeg"].Data))
	notes := each[0].Crops["crop"]
	if err != nil || picture.Width != 22 || picture.Height != 35 || notes.Layout != "nchw" {
		t.Errorf("got %+v and %+v (%v)", picture, notes, err)
	}
	return p.text()
}

func turnedClip(t *testing.T) string {
	upright := testmedia.FFmpeg(t, "a.mp4", "-f lavfi -i testsrc2=s=64x48:r=10:d=0.4 -pix_fmt yuv420p")
	return testmedia.FFmpeg(t, "turned.mp4", "-display_rotation 90 -i "+upright+" -c copy")
}

func TestACropEqualsCropAndTheSameStages(t *testing.T) {
	checkCrops(t, "device: cpu", turnedClip(t), "", 4)
}

// regionsOf answers with the name of each row.
func regionsOf(request *client.Message) any {
	var names []string
	for _, sample := range request.Samples {
		names = append(names, fmt.Sprint(sample.Stream, sample.Index, sample.Region))
	}
	return names
}

func TestCropsGoToModelsOfEveryKind(t *testing.T) {
	url := withTwoBoxes(t)
	serve(t, url, "number", numberOf)
	serveText(t, url, "words", regionsOf)
	const small = "resize: {width: 48, height: 48}"
	keys := "transport: shm, pipeline: [" + findTwo + ", " +
		"each_box: {as: raw, pipeline: [" + small + ", detect: number]}, " +
		"each_box: {as: said, pipeline: [" + small + ", detect: words]}, " +
		"each_box: {as: part, pipeline: [" + small + ", detect: two, nms: {format: boxes, names: [hat], score: 0.85}]}, " +
		"each_box: {as: none, min_size: 99, pipeline: [" + small + ", detect: nobody, nms: boxes]}]"
	for i, m := range messagesIn(t, export(t, detecting(t, url, 8, "shm: "+t.TempDir(), keys)), "s", 8) {
		wantValues(t, m, "raw.classes", int32(i), int32(i))
		wantValues(t, m, "part.boxes.lengths", int32(1), 1)
		wantValues[int32](t, m, "none.rows")
		wantValues[float32](t, m, "none.boxes")
		boxes, _ := m.Tensors["part.boxes"].Float32s()
		if got := fmt.Sprintf("%.2f", boxes); got != "[4.60 8.65 14.09 34.17 28.39 2.46 36.58 12.67]" {
			t.Errorf("the boxes within the crops are %s", got)
		}
		want := fmt.Sprintf("[s%dbox0 s%[1]dbox1] [[hat] [hat]]", i)
		if got := fmt.Sprint(m.Crops["said"].Text, m.Crops["part"].Names); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMasksWithinCropsAreCountedByCropAndByBox(t *testing.T) {
	url := withTwoBoxes(t)
	serve(t, url, "segment", func(request *client.Message) (outputs, error) {
		n := len(request.Samples)
		found := slices.Concat([]float32{8, 24, 16, 16, 16, 16, 32, 32, 0.9, 0.8}, slices.Repeat([]float32{1}, 2*32))
		return outputs{
			"output0": tensor.Of(slices.Repeat(found, n), n, 4+1+32, 2),
			"output1": tensor.Of(slices.Repeat([]float32{1}, n*32*8*8), n, 32, 8, 8),
		}, nil
	})
	const inner = "[resize: {width: 32, height: 32}, detect: segment, nms: yolov8_seg]"
	keys := "pipeline: [" + findTwo + ", each_box: {pipeline: " + inner + "}, tracker]"
	m := messagesIn(t, export(t, detecting(t, url, 3, "", keys)), "s", 3)[2]
	wantValues(t, m, "crop.boxes.lengths", int32(2), 2)
	byBox := rows.Split(m.Tensors, "crop.masks.box_lengths")
	for i, crop := range rows.Split(m.Tensors, "crop.masks") {
		runs, _ := tensor.Values[int32](crop)
		lengths, _ := tensor.Values[int32](byBox[i])
		pixels := int32(0)
		for _, run := range runs[:lengths[0]] {
			pixels += run
		}
		if int(lengths[0]+lengths[1]) != len(runs) || lengths[0] < 3 || pixels != 64*48 {
			t.Errorf("crop %d has the runs %v, of which its boxes have %v", i, runs, lengths)
		}
	}
	if len(byBox) != 2 {
		t.Errorf("%d crops have masks", len(byBox))
	}
}

func TestCropsAreClassifiedInTheDaemon(t *testing.T) {
	const source = "lavfi:color=c=red:s=64x48:r=10:d=0.3,drawbox=x=26:w=38:h=48:c=blue:t=fill"
	const text = "nats: {url: %q}\npipelines: {colour: [imagenet, onnx: %q]}\nstreams: {s: {source: %q, pipeline: [%s, " +
		"each_box: {as: kind, pipeline: [colour, classify: {top: 2, names: [red, green, blue]}]}, " +
		"each_box: {as: none, min_size: 99, pipeline: [colour, classify: 2]}, " +
		"each_box: {as: raw, min_size: 99, pipeline: colour}]}}"
	for _, batch := range []int{testmodel.Batch, 1, 3} {
		model := testmodel.Means(tensor.Float32, batch, 3, 224, 224).Write(t, t.TempDir(), "m.onnx")
		m := messagesIn(t, export(t, configFilef(t, text, withTwoBoxes(t), model, source, findTwo)), "s", 3)[0]
		wantValues(t, m, "kind.classes", int32(0), 2, 2, 1)
		got := fmt.Sprint(m.Crops["kind"].Names, m.Tensors["none.scores"].Shape, m.Tensors["raw.means"].Shape)
		if got != "[[red blue] [blue green]] [0 2] [0 3]" {
			t.Errorf("with a batch of %d, got %s", batch, got)
		}
	}
}

func TestBatchesShareOneWorkerWithTheirCrops(t *testing.T) {
	url := withTwoBoxes(t)
	serveText(t, url, "words", regionsOf)
	const text = "nats: {url: %q}\nstreams: {a: %q, b: %[2]q, c: %[2]q, d: %[2]q}\nbatches:\n" +
		" x: {streams: [a, b], pipeline: [%s, each_box: {pipeline: [resize: {width: 8, height: 8}, detect: two]}]}\n" +
		" y: {streams: [c, d], pipeline: [detect: words]}"
	out := export(t, configFilef(t, text, url, testmedia.Clip(t, "n.mp4", 10, 10), findTwo))
	for _, m := range messagesIn(t, out, "b", 10) {
		wantValues(t, m, "crop.scores", float32(0.9), 0.8, 0.9, 0.8)
	}
	for i, m := range messagesIn(t, out, "d", 10) {
		if m.Text != fmt.Sprint("d", i) {
			t.Errorf("frame %d got the text %q", i, m.Text)
		}
	}
}

func TestANewTrackIsCroppedAgainUntilItsFrameIsPublished(t *testing.T) {
	url := withTwoBoxes(t)
	var asked atomic.Int32
	serve(t, url, "flaky", func(request *client.Message) (outputs, error) {
		if asked.Add(1) <= 2 {
			return outputs{"rows": tensor.Of([]int32{0, 1}, 2)}, nil
		}
		return numberOf(request)
	})
	next := listen(t, url, "streamd.detections.s")
	const text = "nats: {url: %q}\nhttp: off\nstreams: {s: {source: 'lavfi:color=s=64x48:r=50', live: true, pipeline: " +
		"[%s, tracker, each_box: {when: new_track, pipeline: [resize: {width: 8, height: 8}, detect: flaky]}]}}"
	p := startDaemon(t, text, url, findTwo)
	m := decode(t, next().Data)
	for m.Tensors["crop.rows"].Shape[0] == 0 {
		m = decode(t, next().Data)
	}
	wantValues(t, m, "crop.rows", int32(0), 1)
	for range 5 {
		m = decode(t, next().Data)
		wantValues[int32](t, m, "crop.rows")
		if shape := m.Tensors["crop.boxes"].Shape; !slices.Equal(shape, []int{0, 1, 4}) {
			t.Errorf("with no crops, the model's output is %v", shape)
		}
	}
	p.await(`cannot be named \\"rows\\"`)
	if p.terminate(); asked.Load() != 3 {
		t.Errorf("the model was asked %d times", asked.Load())
	}
}

func TestBoxesThatAreLeftOutAreCounted(t *testing.T) {
	url, camera := withTwoBoxes(t), startCamera(t)
	next := listen(t, url, "streamd.detections.s")
	daemon := startDaemon(t, `nats: {url: %q}
http: {listen: '127.0.0.1:0'}
streams:
  s: {source: %q, pipeline: [%s, each_box: {as: one, max_boxes: 1, pipeline: jpeg},
    each_box: {pipeline: [crop: {width: 999, height: 999}, jpeg]}]}
`, url, camera.URL, findTwo)
	const metric = `streamd_stream_boxes_left_out_total{output="",reason=%q,stream="s"}`
	daemon.awaitMetric(fmt.Sprintf(metric, "max_boxes"), 0)
	camera.Viewer()
	for n := range 3 {
		camera.Send(n, n)
		next()
	}
	daemon.awaitMetric(fmt.Sprintf(metric, "max_boxes"), 3)
	daemon.awaitMetric(fmt.Sprintf(metric, "unfit"), 6)
	daemon.awaitMetric(fmt.Sprintf(metric, "tracker_full"), 0)
}

func TestRepliesThatDoNotSuitTheCropsAreExplained(t *testing.T) {
	url := withTwoBoxes(t)
	serveText(t, url, "prose", func(*client.Message) any { return "two cats" })
	serve(t, url, "short", func(*client.Message) (outputs, error) { return outputs{"a": tensor.Of([]int32{1}, 1)}, nil })
	for inner, want := range map[string]string{
		"detect: prose":             "must be a JSON list with an entry for each",
		"detect: prose, nms: boxes": "nms needs tensors, and the reply is text, not a safetensors file: \"two cats",
		"detect: short":             "each output for these crops must be [2,…]",
	} {
		t.Run(inner, func(t *testing.T) {
			t.Parallel()
			keys := "pipeline: [" + findTwo + ", each_box: {pipeline: [resize: {width: 8, height: 8}, " + inner + "]}]"
			p := start(t, "export", detecting(t, url, 1, "", keys), "--out", t.TempDir())
			if p.exits(1); !strings.Contains(strings.ReplaceAll(p.text(), `\"`, `"`), want) {
				t.Errorf("it should say %q:\n%s", want, p.text())
			}
		})
	}
}

func TestPicturesAreFrames(t *testing.T) {
	url := stockServer(t)
	next := listen(t, url, "streamd.frames.s")
	const text = "nats: {url: %q}\nhttp: off\nstreams: {s: {source: 'lavfi:color=c=red:s=64x48', pipeline: " +
		"[yuv_to_rgb: {order: bgr}, tile: {columns: 2, rows: 1}, layout: nchw, jpeg]}}"
	p := startDaemon(t, text, url)
	files := rows.Split(decode(t, next().Data).Tensors, "jpeg")
	p.terminate()
	if len(files) != 2 {
		t.Fatalf("%d files for two tiles", len(files))
	}
	picture, err := jpeg.Decode(bytes.NewReader(files[1].Data))
	must(t, err)
	if r, g, b, _ := picture.At(9, 9).RGBA(); r>>8 < 250 || max(g, b)>>8 > 5 {
		t.Errorf("red has become %v", picture.At(9, 9))
	}
	batch := configFile(t, "streams: {a: a.mp4}\nbatches: {b: {streams: a, pipeline: jpeg}}")
	start(t, "check", batch).exits(2, "it cannot end in jpeg")
}
