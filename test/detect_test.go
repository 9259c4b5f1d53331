package test

import (
	"context"
	"errors"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

type outputs = map[string]tensor.Tensor

func stockServer(t *testing.T) string { return testnats.Start(t, &server.Options{}).ClientURL() }

// serve runs a detector until the test ends.
func serve(t *testing.T, url, subject string, model func(*client.Message) (outputs, error)) {
	conn := testnats.Connect(t, url)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		answer := func(_ context.Context, request *client.Message) (outputs, error) { return model(request) }
		_ = client.Serve(t.Context(), conn, subject, answer)
	}()
	t.Cleanup(func() { <-ended })
	testnats.Eventually(t, "the detector listens", func() bool { return conn.NumSubscriptions() >= 3 })
	must(t, conn.Flush())
}

// numberOf finds one box in each row of uint8, whose class is the number of the frame that the row shows.
func numberOf(request *client.Message) (outputs, error) {
	image := request.Image()
	rows := len(request.Samples)
	var classes []int32
	for row := range slices.Chunk(image.Data, len(image.Data)/rows) {
		classes = append(classes, int32(testmedia.Number(float64(row[len(row)/2]))))
	}
	return outputs{
		"boxes":  tensor.Of(slices.Repeat([]float32{8, 16, 24, 99}, rows), rows, 1, 4),
		"scores": tensor.Of(slices.Repeat([]float32{0.5}, rows), rows, 1), "classes": tensor.Of(classes, rows, 1),
	}, nil
}

// detecting returns a config whose stream s is so many numbered frames.
func detecting(t *testing.T, url string, frames int, top, keys string) string {
	const config = "nats: {url: %q}\nhttp: off\n%s\nstreams: {s: {source: %q, pace: false, %s}}"
	return configFilef(t, config, url, top, testmedia.Clip(t, "n.mp4", frames, 10), keys)
}

func wantEachFrame(t *testing.T, bodies [][]byte, count int) {
	t.Helper()
	if len(bodies) != count {
		t.Fatalf("%d messages for %d frames", len(bodies), count)
	}
	for i, body := range bodies {
		message := client.Message{Message: *decode(t, body)}
		found, err := message.Detections()
		want := []client.Detection{{Box: [4]float32{8, 16, 24, 48}, Score: 0.5, Class: i}}
		if err != nil || !slices.Equal(found, want) || message.Seq != uint64(i) ||
			len(message.Samples) != 1 || message.Samples[0].Index != int64(i) {
			t.Fatalf("message %d has %v and %+v (%v)", i, found, message.Metadata, err)
		}
	}
}

func TestTwoDetectorsShareLargeTensorsOnAStockServer(t *testing.T) {
	const frames = 30
	url := stockServer(t)
	var mutex sync.Mutex
	var seen [2][]int
	for worker := range seen {
		serve(t, url, "m", func(request *client.Message) (outputs, error) {
			values, err := request.Image().Float32s()
			index := int(request.Samples[0].Index)
			last := values[len(values)-1]
			if err != nil || len(values) != 3*640*640 || slices.Min(values) != slices.Max(values) ||
				testmedia.Number(255*float64(last)) != index {
				t.Errorf("frame %d is not whole (%v)", index, err)
			}
			mutex.Lock()
			defer mutex.Unlock()
			seen[worker] = append(seen[worker], index)
			reply := make([]float32, 84*8400) // which is over max_payload too
			reply[0], reply[8400], reply[2*8400], reply[3*8400], reply[(4+index)*8400] = 160, 640, 160, 2*640.0/3*2, 0.5
			return outputs{"output0": tensor.Of(reply, 1, 84, 8400)}, nil
		})
	}
	next := listen(t, url, "streamd.detections.s")
	const keys = `pipeline: [resize: {width: 640, height: 640}, to_dtype: {dtype: float32, scale: true},
  layout: nchw, detect: {subject: m, timeout: 1m, in_flight: 4}, nms: yolov8]`
	start(t, "run", detecting(t, url, frames, "", keys)).exits(0)
	for i := range frames {
		message := client.Message{Message: *decode(t, next().Data)}
		found, _ := message.Detections()
		if len(found) != 1 || found[0].Class != i || found[0].Box[0] != 8 || found[0].Box[3] != 48 {
			t.Errorf("message %d has %v", i, found)
		}
	}
	mutex.Lock()
	defer mutex.Unlock()
	all := slices.Sorted(slices.Values(slices.Concat(seen[:]...)))
	if len(all) != frames || len(slices.Compact(all)) != frames || seen[0] == nil || seen[1] == nil {
		t.Errorf("the detectors saw %v", seen)
	}
}

func TestAFileLosesNothingToAnAbsentOrCrashedDetector(t *testing.T) {
	url := stockServer(t)
	out := t.TempDir()
	config := detecting(t, url, 20, "", "pipeline: [detect: {subject: m, timeout: 200ms}, nms: boxes]")
	p := start(t, "export", config, "--out", out)
	p.await("no detector listens on m")
	conn := testnats.Connect(t, url)
	mute, err := conn.QueueSubscribeSync("m", "streamd")
	must(t, err)
	_, err = mute.NextMsgWithContext(t.Context())
	must(t, err)
	conn.Close()
	var asked atomic.Int64
	serve(t, url, "m", func(request *client.Message) (outputs, error) {
		if asked.Add(1)%7 == 0 {
			return nil, errors.New("out of memory")
		}
		return numberOf(request)
	})
	p.exits(0, "the detector reports an error: out of memory")
	wantEachFrame(t, exported(t, out, "s"), 20)
}

func TestRepliesThatCannotBeUsedAreExplained(t *testing.T) {
	url := stockServer(t)
	conn := testnats.Connect(t, url)
	transposed, err := tensor.Encode(nil, outputs{"out": tensor.Of(make([]float32, 8400*6), 1, 8400, 6)})
	must(t, err)
	reference := nats.Header{"Streamd-Body": {"fetch"}}
	for want, reply := range map[string]*nats.Msg{
		"not a safetensors file": {Data: []byte("hello, daemon")},
		`expects one tensor [1,4+C,K] with C up to 8192 and K under 1000000, ` +
			`and the reply has \"out\" [1,8400,6]`: {Data: transposed},
		"claims a body of 999999999999 bytes": {Header: reference, Data: []byte(`{"length":999999999999,"fetch":"a"}`)},
	} {
		subscription, err := conn.Subscribe("m", func(request *nats.Msg) {
			_ = request.RespondMsg(&nats.Msg{Header: reply.Header, Data: reply.Data})
		})
		must(t, errors.Join(err, conn.Flush()))
		start(t, "run", detecting(t, url, 1, "", "pipeline: [detect: m, nms: yolov8]")).exits(1, want, "stream failed")
		must(t, subscription.Unsubscribe())
	}
}

func TestBatchesAreExportedInTurnAndPadded(t *testing.T) {
	url := stockServer(t)
	serve(t, url, "m", numberOf)
	out := export(t, configFilef(t, `nats: {url: %q}
streams: {a: %q, b: %q, c: {source: %[2]q, pipeline: []}}
batches:
  plain: {streams: [a, b], size: 3}
  found: {streams: [b, a, c], size: 4, pad: true, pipeline: [detect: m, nms: boxes]}
`, url, testmedia.Clip(t, "a.mp4", 5, 10), testmedia.Clip(t, "b.mp4", 2, 10)))
	for folder, frames := range map[string]int{"a": 5, "b": 2, "found/c": 5} {
		wantEachFrame(t, exported(t, out, folder), frames)
	}
	var got []string
	for _, body := range exported(t, out, "plain") {
		batch := client.Message{Message: *decode(t, body)}
		found, _ := numberOf(&batch)
		shown, _ := tensor.Values[int32](found["classes"])
		for row, sample := range batch.Samples {
			got = append(got, fmt.Sprint(batch.Seq, sample.Stream, shown[row], batch.Image().Shape[:1]))
		}
	}
	want := []string{"0a0 [3]", "0b0 [3]", "0a1 [3]", "1b1 [3]", "1a2 [3]", "1a3 [3]", "2a4 [1]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	endless := configFile(t,
		"streams: {a: 'lavfi:color=s=8x8', b: 'lavfi:color=s=8x8'}\nbatches: {both: {streams: [a, b], size: 5}}")
	if files := exported(t, export(t, endless, "--frames", "3"), "both"); len(files) != 3 {
		t.Errorf("%d batches, of 3", len(files))
	}
}

func TestAStalledCameraHoldsUpNoBatch(t *testing.T) {
	good, stalled := startCamera(t), startCamera(t)
	p := startDaemon(t, freePorts+
		`shm: %s
streams: {good: %q, stalled: %q}
batches: {b: {streams: [good, stalled], pad: true, transport: shm}}`, t.TempDir(), good.URL, stalled.URL)
	batches, err := client.Subscribe(testnats.Connect(t, p.natsURL()), "streamd.batches.b")
	must(t, err)
	good.Viewer()
	stalled.Viewer()
	stalled.Send(20, 20)
	_, err = batches.Next(t.Context())
	must(t, err)
	for n := range 12 {
		good.Send(n, n)
		batch, err := batches.Next(t.Context())
		must(t, err)
		rows := slices.Collect(slices.Chunk(batch.Image().Data, 64*48*3))
		if len(rows) != 2 || batch.Samples[0].Stream != "good" || testmedia.Number(float64(rows[0][0])) != n ||
			!batch.Samples[1].Padding || slices.Max(rows[1]) != 0 {
			t.Errorf("batch %d is %+v", n, batch.Metadata)
		}
		batch.Release()
	}
	p.terminate()
}

func TestTapShowsRatesAndSavesWhatTheModelSees(t *testing.T) {
	p := startDaemon(t, freePorts+`streams:
  s:
    source: lavfi:color=0x4080c0:s=128x96,format=rgb24
    outputs:
      plain: []
      find: [convert_color: bgr, resize: {width: 64, height: 64}, to_dtype: float16,
             normalize: {mean: [9, 99, 199], std: 50}, layout: nchw,
             detect: m, nms: {format: boxes, encoding: json}]
`)
	url := p.natsURL()
	path := filepath.Join(t.TempDir(), "s.png")
	start(t, "tap", "--url", url, "s.find", "--save", path).exits(1, "no frame has come back from a detector on m")
	start(t, "tap", "--url", url, "other", "--save", path).exits(1, "no daemon answers")
	serve(t, url, "m", func(*client.Message) (outputs, error) {
		return outputs{"boxes": tensor.Of([]float32{8, 30, 40, 60}, 1, 1, 4), "scores": tensor.Of([]float32{1}, 1, 1)}, nil
	})
	watching := start(t, "tap", "--url", url, "s")
	const tensors = `boxes float32\[1,4\] classes int32\[1\] scores float32\[1\]`
	watching.await(`streamd.detections.s.find +[1-9][\d.]+/s +[\d.]+ ms +0 +inline +` + tensors)
	watching.await(`streamd.frames.s.plain .* image uint8\[1,96,128,3\]`)
	watching.terminate()

	start(t, "tap", "--url", url, "s", "--save", path).exits(0, "boxes: 1")
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	picture, err := png.Decode(file)
	must(t, err)
	inside, edge := fmt.Sprint(picture.At(20, 45)), fmt.Sprint(picture.At(39, 45))
	outside := fmt.Sprint(picture.At(41, 45))
	if picture.Bounds().Dx() != 64 || inside != outside || edge == inside || inside != "{64 128 192 255}" {
		t.Errorf("the picture is %v, with %s inside the box and %s on it", picture.Bounds(), inside, edge)
	}
	p.terminate()
}
