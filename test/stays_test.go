package test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
)

func TestThoseInAnAreaLeaveWithTheEndOfTheRun(t *testing.T) {
	t.Parallel()
	url := stockServer(t)
	serve(t, url, "m", standing)
	next := listen(t, url, "streamd.events.s")
	const pipeline = "pipeline: [detect: {subject: m, timeout: 1m}, nms: boxes, tracker, zones: {areas: " +
		"{till: [[0, 0], [32, 0], [32, 48], [0, 48]], empty: [[40, 0], [60, 0], [60, 20]]}}]"
	for output, keys := range map[string]string{"": pipeline, "a": "outputs: {a: {" + pipeline + "}}"} {
		const config = "nats: {url: %q}\nhttp: off\n" +
			"streams: {s: {source: 'lavfi:color=s=64x48:r=10:d=2', pace: false, %s}}"
		startDaemon(t, config, url, keys)
		var event status.Event
		for event.Event != "ended" {
			must(t, json.Unmarshal(next().Data, &event))
		}
		zones := event.Zones
		if output != "" {
			zones = event.Outputs[output].Zones
		}
		if got := describeStays(zones); got != "1 left till after 1.9 s." {
			t.Errorf("the end of the output %q tells %q", output, got)
		}
	}
}

func describeStays(events []tensor.ZoneEvent) (text string) {
	for _, e := range events {
		text += fmt.Sprintf("%d %s %s after %.1f s.", e.ID, e.Event, e.Zone, *e.Seconds)
	}
	return text
}
