//go:build cuda

package test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/test/testnats"
)

// seenRows has the rows of images, by where each was seen and what it shows.
type seenRows struct {
	sync.Mutex
	rows map[string][]byte
}

func (s *seenRows) add(t *testing.T, where string, m *client.Message) {
	s.Lock()
	defer s.Unlock()
	for name, each := range m.Tensors {
		if name != "image" {
			s.rows[fmt.Sprint(where, m.Samples[0].Stream, m.Samples[0].Index, name)] = slices.Clone(each.Data)
			continue
		}
		size := len(each.Data) / len(m.Samples)
		for i, sample := range m.Samples {
			row := each.Data[i*size:][:size]
			if !sample.Padding {
				s.rows[fmt.Sprint(where, sample.Stream, sample.Index, sample.Region)] = slices.Clone(row)
			} else if slices.Max(row) != 0 {
				t.Errorf("a row of padding in %s is not zeros", where)
			}
		}
	}
}

// rowsBy runs a config to its end. It returns what a subscriber and two detectors got, and how bodies travelled.
func rowsBy(t *testing.T, transport, config string) (rows map[string][]byte, kinds map[string]int, log string) {
	url, seen := stockServer(t), seenRows{rows: map[string][]byte{}}
	for _, subject := range []string{"two", "crops"} {
		serve(t, url, subject, func(request *client.Message) (outputs, error) {
			seen.add(t, subject, request)
			return twoBoxes(request)
		})
	}
	conn := testnats.Connect(t, url)
	overheard, err := conn.SubscribeSync("streamd.frames.>")
	must(t, err)
	must(t, conn.Flush())
	others := client.Also("streamd.batches.>", "streamd.detections.>")
	subscription := subscribeUntilEnd(t, url, "streamd.frames.>", others)
	const top = "nats: {url: %q}\nhttp: off\ndevice: cuda\nshm: {folder: %s}\ndefaults: {pace: false, transport: %s}\n%s"
	p := startDaemon(t, top, url, t.TempDir(), transport, config)
	_ = readToEnd(t, subscription, func(m *client.Message) { seen.add(t, m.Subject, m) })
	must(t, subscription.Close())
	p.exits(0)
	kinds = map[string]int{}
	for m, err := overheard.NextMsg(0); err == nil; m, err = overheard.NextMsg(0) {
		kinds[m.Header.Get(wire.HeaderBody)]++
	}
	return seen.rows, kinds, p.text()
}

const everyKindOfOutput = `streams:
  a:
    source: %[1]q
    outputs:
      plain: [letterbox: {width: 32, height: 32}, to_dtype: float32, layout: nchw]
      tiles: {fps: 2, pipeline: [tile: {width: 100, height: 100}, resize: {width: 7, height: 5}]}
      erased: {fps: 2, fuse: false,
        pipeline: [resize: {width: 30, height: 20}, to_dtype: float32, random_erasing: {p: 1}]}
      clips: {clip: {frames: 3, step: 2}, pipeline: [resize: {width: 9, height: 7}, layout: nchw]}
      files: {fps: 2, pipeline: [resize: {width: 16, height: 16}, jpeg]}
  b: {source: %[1]q, decoder: cpu, fps: 5}
  c: {source: %[1]q, fps: 5}
  d:
    source: %[1]q
    fps: 2
    pipeline:
      - resize: {width: 48, height: 48}
      - detect: {subject: two}
      - nms: boxes
      - each_box: {pipeline: [resize: {width: 5, height: 5}, detect: {subject: crops}]}
batches: {odd: {streams: [b, c], size: 3, pad: true, pipeline: [resize: {width: 5, height: 3}]}}
`

func TestCUDATransportGivesTheBytesOfInline(t *testing.T) {
	config := fmt.Sprintf(everyKindOfOutput, withNVDEC(t)+"/pattern-h264.mp4")
	want, _, _ := rowsBy(t, "inline", config)
	got, kinds, log := rowsBy(t, "cuda", config)
	if len(want) < 80 || !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("%d rows differ from the %d of inline", len(got), len(want))
	}
	if kinds[wire.OnDevice] < 30 || strings.Contains(log, "still holds") {
		t.Errorf("the bodies travelled by %v:\n%s", kinds, log)
	}
}

const servingDatasets = `msg="serving datasets" url=(\S+)`

// batchesBy returns the first bodies of an epoch of the dataset d, and how the last has travelled.
func batchesBy(t *testing.T, transport, files, keys string, count int) (bodies [][]byte, kind string) {
	dataset := datasetOf(t, files, keys+", transport: "+transport)
	p := startDaemon(t, freePorts+"device: cuda\nshm: %s\n%s", t.TempDir(), dataset)
	conn := testnats.Connect(t, p.await(servingDatasets))
	for number := range count {
		reply := requestBatch(t, conn, number)
		body, _, err := wire.Reader{Conn: conn, Limit: wire.MaxBody}.Read(t.Context(), reply)
		must(t, err)
		bodies, kind = append(bodies, body), reply.Header.Get(wire.HeaderBody)
		if kind != "" {
			must(t, conn.Publish(fromJSON[wire.Reference](t, reply.Data).Fetch, nil))
		}
	}
	must(t, conn.Flush())
	p.terminate()
	if p.printed("WARN") {
		t.Error(p.text())
	}
	return bodies, kind
}

func requestBatch(t *testing.T, conn *nats.Conn, number int) (reply *nats.Msg) {
	request := fmt.Appendf(nil, `{"batch": %d, "every": 0}`, number)
	testnats.Eventually(t, "the dataset gives a batch", func() bool {
		var err error
		reply, err = conn.Request("streamd.datasets.d", request, time.Minute)
		return err == nil && wire.Refusal(reply) == nil
	})
	return reply
}

func TestCUDATransportGivesTheBatchesOfInline(t *testing.T) {
	clip := withNVDEC(t) + "/pattern-h264.mp4"
	const sampling = "clip: {frames: 3}, per_video: 6, batch_size: 2, shuffle: true, "
	for name, keys := range map[string]string{
		"planes": "decoder: nvdec, pipeline: [random_flip, resize: {width: 20, height: 16}, layout: nchw]",
		"cached": fmt.Sprintf("frame_cache: {folder: %q}, pipeline: [resize: {width: 9, height: 7}]", t.TempDir()),
		"ragged": `ragged: true, outputs: {sized: [random_short_side: {range: [5, 15], filter: nearest}],
  crops: {every: 2, pipeline: [three_crop: {width: 9, height: 9}, to_dtype: float32, layout: nchw]}}`,
	} {
		want, _ := batchesBy(t, "inline", clip, sampling+keys, 3)
		got, kind := batchesBy(t, "cuda", clip, sampling+keys, 3)
		if kind != wire.OnDevice || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%s: the batches that came by %q differ from those of inline", name, kind)
		}
	}
}
