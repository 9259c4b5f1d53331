package chain

import (
	"testing"
	"time"
)

func TestFramesAreKeptOnlyWhileACameraGainsOnItsLag(t *testing.T) {
	began := time.Now().Add(-2 * time.Second)
	c := catchUp{began: began, deadline: began.Add(5 * time.Second)}
	c.note(began.Add(-time.Minute), false)
	if !c.keptUntil.Equal(c.deadline) {
		t.Errorf("a held frame is kept until %v, want %v", c.keptUntil, c.deadline)
	}
	allowed := func(after time.Duration) time.Duration {
		c.note(began.Add(after), false)
		return c.keptUntil.Sub(began.Add(after))
	}
	first := allowed(0)
	if later := allowed(8 * time.Second); first < 2*time.Second || later != first-time.Second {
		t.Errorf("frames may lag by %v, and 8 s later by %v", first, later)
	}
	c.note(began.Add(9*time.Second), true)
	c.note(began.Add(-time.Second), false)
	if !c.keptUntil.IsZero() || !c.wasHeld(began.Add(-time.Second)) {
		t.Errorf("after a frame was replaced: %+v", c)
	}
}
