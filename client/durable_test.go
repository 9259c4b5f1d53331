package client

import (
	"strings"
	"testing"
)

func TestCoverIsAsNarrowAsOnePatternCanBe(t *testing.T) {
	for patterns, want := range map[string]string{
		"detections.a": "detections.a", "detections.a events.a": "*.a", "detections.a detections.b": "detections.*",
		"detections.a.x events.a": "*.>", "detections.> detections.a.x": "detections.>", "events.a detections.>": "*.>",
	} {
		if got := cover(strings.Fields(patterns)); got != want {
			t.Errorf("%s are covered by %s, want %s", patterns, got, want)
		}
	}
}
