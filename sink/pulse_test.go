package sink

import (
	"testing"
	"time"
)

// A camera's frames count as published before a far server has confirmed them, so a near one must not pass for far.
func TestOneSlowAnswerDoesNotMakeAServerFar(t *testing.T) {
	var p pulse
	p.noteAnswer(time.Second)
	if p.isFar() {
		t.Error("it is far after one answer")
	}
	for range farPings {
		p.noteAnswer(2 * farAway)
	}
	if !p.isFar() {
		t.Error("it is near, though every answer was slow")
	}
	p.noteAnswer(time.Millisecond)
	p.noteAnswer(time.Second)
	if p.isFar() {
		t.Error("it is far after a quick answer")
	}
}
