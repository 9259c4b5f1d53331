package ingest

import (
	"context"
	"time"
)

// timeline turns a source's times into time played, which never steps back: not at a loop,
// a reconnection, or a camera's clock being set.
type timeline struct {
	elapsed      time.Duration
	last, length time.Duration // of the frame before; both zero at the start
	continuous   bool
}

func (t *timeline) restart() { t.continuous = false }

func (t *timeline) advance(pts, length time.Duration) time.Duration {
	if t.continuous && pts >= t.last {
		t.elapsed += pts - t.last
	} else {
		t.elapsed += t.length
	}
	t.last, t.length, t.continuous = pts, length, true
	return t.elapsed
}

const (
	maxPause = 10 * time.Second // a longer step between two frames is a jump of the clock
	maxLag   = time.Second      // further behind than this, catching up would be a flood
)

// pacer holds frames back until they are due.
type pacer struct {
	due     time.Time
	elapsed time.Duration
}

// pass notes a frame of the source, wanted or not. In a time lapse, long steps are the rule.
func (p *pacer) pass(elapsed time.Duration, frameRate float64) {
	if step := elapsed - p.elapsed; step <= maxPause || frameRate > 0 && step.Seconds()*frameRate < 2 {
		p.due = p.due.Add(step)
	}
	p.elapsed = elapsed
}

// wait returns when the last frame passed is due.
func (p *pacer) wait(ctx context.Context) {
	if time.Since(p.due) > maxLag {
		p.due = time.Now()
	}
	select {
	case <-time.After(time.Until(p.due)):
	case <-ctx.Done():
	}
}
