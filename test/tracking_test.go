package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
)

func surePerson(corners ...float32) outputs {
	return outputs{"boxes": tensor.Of(corners, 1, 1, 4), "scores": tensor.Of([]float32{0.9}, 1, 1, 1)}
}

// whiteSquare finds the one in a row of uint8 RGB.
func whiteSquare(request *client.Message) (outputs, error) {
	image := request.Image()
	isWhite := func(level byte) bool { return level > 128 }
	first, width := slices.IndexFunc(image.Data, isWhite)/3, image.Shape[2]
	x, y := float32(first%width), float32(first/width)
	return surePerson(x, y, x+24, y+24), nil
}

// storyOf returns the ids of messages without repeats, and their events between them.
func storyOf(t *testing.T, bodies [][]byte) string {
	var story []string
	var last []int64
	for _, body := range bodies {
		message := decode(t, body)
		ids, err := tensor.Values[int64](message.Tensors["ids"])
		must(t, err)
		if !slices.Equal(ids, last) {
			story, last = append(story, fmt.Sprint(ids)), ids
		}
		for _, e := range message.Zones {
			event := strings.TrimSpace(fmt.Sprint(e.ID, " ", e.Event, " ", e.Zone, " ", e.Direction))
			if e.Seconds != nil {
				event += fmt.Sprintf(" after %.0f s", *e.Seconds)
			}
			story = append(story, event)
		}
	}
	return strings.Join(story, ", ")
}

func TestOneWhoWaitsInAStillSceneKeepsTheID(t *testing.T) {
	url := stockServer(t)
	serve(t, url, "m", whiteSquare)
	// The square walks for 3 s, stands for 15, and walks on.
	const source = "lavfi:color=black:s=320x96:r=10:d=21[a];color=white:s=24x24:r=10[b];" +
		"[a][b]overlay=x='40*(min(t,3)+max(t-18,0))':y=32:shortest=1"
	for _, keys := range []string{"fps: 2", "motion: true", "motion: {hold: 3s}, fps: 2"} {
		folder := export(t, configFilef(t, `nats: {url: %q}
streams:
  s: {source: %q, %s, pipeline: [detect: m, nms: boxes, tracker, zones: {
    lines: {door: [[230, 96], [230, 0]]}, areas: {till: [[90, 0], [170, 0], [170, 96], [90, 96]]}}]}
`, url, source, keys))
		bodies := exported(t, folder, "s")
		const want = "[1], 1 entered till, 1 left till after 17 s, 1 crossed door right"
		if got := storyOf(t, bodies); got != want || len(bodies) > 70 {
			t.Errorf("with %s, %d messages tell %q", keys, len(bodies), got)
		}
	}
}

func standing(*client.Message) (outputs, error) { return surePerson(8, 8, 24, 48), nil }

func TestEachLapOfALoopHasNewIDs(t *testing.T) {
	url := stockServer(t)
	serve(t, url, "m", standing)
	next := listen(t, url, "streamd.detections.s")
	start(t, "run", detecting(t, url, 5, "", "loop: true, pipeline: [detect: m, nms: boxes, tracker]"))
	var bodies [][]byte
	for range 15 {
		bodies = append(bodies, next().Data)
	}
	if got := storyOf(t, bodies); got != "[1], [2], [3]" {
		t.Errorf("three laps tell %q", got)
	}
}

func TestZonesAreCountedAndALostCameraEmptiesThem(t *testing.T) {
	url, camera := stockServer(t), startCamera(t)
	serve(t, url, "m", standing)
	next := listen(t, url, "streamd.detections.s")
	daemon := startDaemon(t, `nats: {url: %q}
http: {listen: '127.0.0.1:0'}
streams:
  s: {source: %q, pipeline: [detect: {subject: m, timeout: 1m}, nms: boxes, tracker, zones: {
    lines: {door: [[40, 0], [40, 48]]}, areas: {'Café "1"': [[0, 0], [32, 0], [32, 48], [0, 48]]}}]}
`, url, camera.URL)
	const area = `{output="",stream="s",zone="Café \"1\""}`
	daemon.awaitMetric(`streamd_zone_crossings_total{direction="left",output="",stream="s",zone="door"}`, 0)
	daemon.awaitMetric("streamd_zone_occupancy"+area, 0)

	var bodies [][]byte
	show := func(first, last int) {
		for n := first; n <= last; n++ {
			camera.Send(n, n)
			bodies = append(bodies, next().Data)
		}
	}
	disconnect := camera.Viewer()
	show(0, 4)
	camera.Jump(time.Hour)
	show(5, 9)
	daemon.awaitMetric("streamd_zone_entries_total"+area, 2)
	daemon.awaitMetric("streamd_zone_occupancy"+area, 1)

	disconnect()
	camera.Viewer()
	daemon.awaitMetric("streamd_zone_occupancy"+area, 0)
	show(0, 1)
	daemon.awaitStream("s", func(s status.Stream) bool {
		return slices.Equal(s.Outputs[0].Areas, []status.Area{{Name: `Café "1"`, Entries: 3, Occupancy: 1}})
	})
	const want = "[1], 1 entered Z, [2], 1 left Z after 0 s, 2 entered Z, [3], 2 left Z after 0 s, 3 entered Z"
	if got := strings.ReplaceAll(storyOf(t, bodies), `Café "1"`, "Z"); got != want {
		t.Errorf("the messages tell %q", got)
	}
}
