package client

import "testing"

func TestAnEndThatOvertakesItsStartStillEnds(t *testing.T) {
	for run, want := range map[string]bool{"first": true, "second": false} {
		e := newEnding([]string{"streamd.frames.>"}, histories{})
		e.note(&Event{Event: "ended", Stream: "s", Run: "first"})
		e.noteStart("s", run)
		if _, got := e.timeLeft(); got != want {
			t.Errorf("after the first run's end and the start of the %s, having ended is %t", run, got)
		}
	}
}
