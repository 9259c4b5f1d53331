package test

import (
	"bytes"
	"context"
	"fmt"
	"image/jpeg"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// shopStages follow a walker, who crosses the door and leaves the till every 16 frames of 64×48.
const shopStages = `detect: {subject: m, timeout: 1m}, nms: {format: boxes, names: [person], encoding: %s},
  tracker: {keep: 1m},
  each_box: {as: kind, when: new_track, pipeline: [resize: {width: 8, height: 8},
    detect: {subject: kinds, timeout: 1m}, classify: {names: [guest, staff]}]},
  each_box: {as: badge, pipeline: [resize: {width: 8, height: 8}, detect: {subject: badges, timeout: 1m}]},
  each_box: {as: face, pipeline: [jpeg]},
  each_box: {pipeline: [resize: {width: %d, height: %[2]d}]},
  zones: {lines: {door: [[26, 0], [26, 48]]}, areas: {till: [[0, 0], [24, 0], [24, 48], [0, 48]]}}`

const badge = "\x1b[2Jé\n"

func serveShop(t *testing.T, url string) {
	serve(t, url, "m", func(request *client.Message) (outputs, error) {
		rows := len(request.Samples)
		var boxes []float32
		for _, sample := range request.Samples {
			x := float32(math.Abs(float64((sample.Index+8)%16-8)))*2 - float32(sample.ToSource[2])
			boxes = append(boxes, x, 16, x+36, 40)
		}
		return outputs{
			"boxes": tensor.Of(boxes, rows, 1, 4), "scores": tensor.Of(slices.Repeat([]float32{0.9}, rows), rows, 1),
			"text": tensor.Of(slices.Repeat([]float32{float32(math.NaN()), 2}, rows), rows, 1, 2),
		}, nil
	})
	serve(t, url, "kinds", func(request *client.Message) (outputs, error) {
		rows := len(request.Samples)
		return outputs{"logits": tensor.Of(slices.Repeat([]float32{0, 3}, rows), rows, 2)}, nil
	})
	conn := testnats.Connect(t, url)
	go func() {
		_ = client.ServeText(t.Context(), conn, "badges", func(context.Context, *client.Message) (any, error) {
			return badge, nil
		})
	}()
}

// wantShop checks the messages of one walk there and back.
func wantShop(t *testing.T, messages []*client.Message, side int) {
	t.Helper()
	var kinds, events []string
	for _, m := range messages {
		found, err := m.Detections()
		must(t, err)
		for _, person := range found {
			if kind := person.Crop("kind"); kind != nil {
				kinds = append(kinds, fmt.Sprint(person.ID, kind.Classes[0].Name))
			}
			face, err := jpeg.DecodeConfig(bytes.NewReader(person.Crop("face").JPEG))
			further, _ := person.Tensor("text").Float32s()
			shape := person.Crop("crop").Tensors["image"].Shape
			if err != nil || face.Height != 24 || person.Crop("badge").Text != badge || m.Text != "" ||
				fmt.Sprint(further) != "[NaN 2]" || !slices.Equal(shape, []int{side, side, 3}) {
				t.Errorf("message %d has %+v, %v and %v, with %+v (%v)", m.Seq, face, further, shape, m.Metadata, err)
			}
		}
		for _, event := range m.Zones {
			events = append(events, strings.TrimSpace(fmt.Sprint(event.ID, event.Event, " ", event.Direction)))
		}
	}
	slices.Sort(events)
	want := []string{"1crossed left", "1crossed right", "1entered", "1entered", "1left"}
	if !slices.Equal(kinds, []string{"1staff"}) || !slices.Equal(events, want) {
		t.Errorf("the kinds are %q, and the events %q", kinds, events)
	}
}

func loadAll(t *testing.T, folder string) (messages []*client.Message) {
	paths, err := filepath.Glob(filepath.Join(folder, "0*"))
	must(t, err)
	for _, path := range paths {
		m, err := client.Load(path)
		must(t, err)
		messages = append(messages, m)
	}
	return messages
}

func TestBothEncodingsExportTheSameResultsThroughTilesAndBatches(t *testing.T) {
	url := stockServer(t)
	serveShop(t, url)
	clip := testmedia.Clip(t, "n.mp4", 19, 10)
	const config = `nats: {url: %q}
streams:
  alone: {source: %q, pipeline: [%s]}
  tiled: {source: %[2]q, pipeline: [tile: {columns: 2, rows: 1, overlap: 0.9}, %[3]s]}
  sorted: {source: %[2]q, pipeline: [tile: {columns: 2, rows: 1}, detect: {subject: kinds, timeout: 1m},
    classify: {top: 2, names: [guest, staff], encoding: %[4]s}]}
  a: %[2]q
  b: %[2]q
batches:
  both: {streams: [a, b], size: 2, pipeline: [%[3]s]}`
	out := map[string]string{}
	for _, encoding := range []string{"tensors", "json"} {
		out[encoding] = export(t, configFilef(t, config, url, clip, fmt.Sprintf(shopStages, encoding, 4), encoding))
	}
	for _, stream := range []string{"alone", "tiled", "a", "b", "sorted"} {
		plain, inJSON := loadAll(t, filepath.Join(out["tensors"], stream)), loadAll(t, filepath.Join(out["json"], stream))
		if len(plain) != 19 || len(inJSON) != 19 || filepath.Ext(inJSON[0].Subject) != ".json" {
			t.Fatalf("%s has %d and %d files", stream, len(plain), len(inJSON))
		}
		for i, m := range plain {
			if !reflect.DeepEqual(m.Metadata, inJSON[i].Metadata) || fmt.Sprint(m.Tensors) != fmt.Sprint(inJSON[i].Tensors) {
				t.Fatalf("%s is %v, and in JSON %v", m.Subject, m.Message, inJSON[i].Message)
			}
		}
		if stream != "sorted" {
			wantShop(t, inJSON, 4)
		} else if classes, err := inJSON[0].Classes(); err != nil || len(classes) != 2 || classes[1][1].Name != "guest" {
			t.Errorf("the tiles' classes are %v (%v)", classes, err)
		}
	}
}

func TestResultsOverMaxPayloadReachReadersLiveAndFromTheStore(t *testing.T) {
	for _, encoding := range []string{"tensors", "json"} {
		options := &server.Options{JetStream: true, StoreDir: t.TempDir(), MaxPayload: 32 << 10}
		url := testnats.Start(t, options).ClientURL()
		serveShop(t, url)
		live, err := client.Subscribe(testnats.Connect(t, url), "detections.s", client.UntilEnd())
		must(t, err)
		defer live.Close()
		const stream = "s: {source: %q, pace: false, pipeline: [%s]}"
		stages := fmt.Sprintf(shopStages, encoding, 128)
		p := start(t, "run", storing(t, url, "", fmt.Sprintf(stream, testmedia.Clip(t, "n.mp4", 19, 10), stages)))
		readWalk := func(reader durableReader) {
			var messages []*client.Message
			for range 19 {
				messages = append(messages, reader.next())
			}
			reader.wantEnd(0)
			wantShop(t, messages, 128)
		}
		readWalk(durableReader{Subscription: live, t: t})
		p.terminate()
		stored := readDurably(t, url, "shop", "detections.s", client.UntilEnd())
		defer stored.Close()
		readWalk(stored)
	}
}

func TestTapAndSnapshotsShowTracksCropsAndZones(t *testing.T) {
	p := startDaemon(t, freePorts+`streams:
  s: {source: "lavfi:color=black:s=64x48:r=20", pipeline: [%s]}
  said: {source: "lavfi:color=black:s=64x48:r=5", pipeline: [detect: badges]}
  clip: {source: "lavfi:color=black:s=64x48:r=20", clip: {frames: 2}, pipeline: [detect: kinds, classify]}`,
		fmt.Sprintf(shopStages, "json", 4))
	url := p.natsURL()
	watching := start(t, "tap", "--url", url)
	watching.await("nothing has been published yet") // so it sees the one message with a new track's kind
	serveShop(t, url)
	for _, line := range []string{
		`s: #1 person 0.90 badge="\\x1b\[2Jé\\n" kind=staff`, `s: #1 crossed door to the left`,
		`s: #1 left till after [\d.]+ s`, `said: "\\x1b\[2Jé\\n"`, `clip: 1 0.95`,
	} {
		watching.await(`  streamd.detections.` + line)
	}
	watching.terminate()

	snapshot, err := client.Snapshot(t.Context(), testnats.Connect(t, url), "snapshot.s")
	must(t, err)
	found, err := snapshot.Detections()
	if err != nil || len(found) != 1 || found[0].ID != 1 || found[0].Crop("badge").Text != badge ||
		len(snapshot.Outlines) != 2 {
		t.Errorf("the snapshot has %+v and %+v (%v)", found, snapshot.Metadata, err)
	}
	path := filepath.Join(t.TempDir(), "s.png")
	start(t, "tap", "--url", url, "clip", "--save", path).exits(0)
	start(t, "tap", "--url", url, "s", "--save", path).exits(0, "boxes: 1")
	file, err := os.ReadFile(path)
	must(t, err)
	picture, err := png.Decode(bytes.NewReader(file))
	must(t, err)
	if door := fmt.Sprint(picture.At(26, 44)); door != "{255 255 255 255}" {
		t.Errorf("the door's line is %s", door)
	}
	p.terminate()
}
