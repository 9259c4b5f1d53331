package ingest

import (
	"cmp"
	"context"
	"time"
)

const (
	maxPause = 10 * time.Second // a longer step between two frames is a jump of the clock
	// maxLivePause is shorter, because sleeping through a missed segment would miss the next.
	maxLivePause = 500 * time.Millisecond
	// A live playlist is played faster by one part in so many, which works off the lag that each hitch leaves.
	playlistHaste = 50
	maxLag        = time.Second // further behind than this, catching up would be a flood
)

// timeline turns a source's times into time played, which never steps back: not at a loop,
// a reconnection, or a camera's clock being set.
type timeline struct {
	elapsed      time.Duration
	last, length time.Duration // of the frame before; both zero at the start
	seen         time.Time     // when that frame arrived, if it was live
	continuous   bool
}

func (t *timeline) restart() { t.continuous = false }

func (t *timeline) step(pts, length time.Duration, arrival time.Time, live bool) time.Duration {
	if live {
		return t.advanceLive(pts, arrival)
	}
	return t.advance(pts, length)
}

func (t *timeline) advance(pts, length time.Duration) time.Duration {
	if t.continuous && pts >= t.last {
		t.elapsed += pts - t.last
	} else {
		t.elapsed += t.length
	}
	t.last, t.length, t.continuous = pts, length, true
	return t.elapsed
}

// advanceLive goes by our own clock wherever the camera's has stopped or jumped.
func (t *timeline) advanceLive(pts time.Duration, now time.Time) time.Duration {
	waited := max(now.Sub(cmp.Or(t.seen, now)), 0) // a B-frame comes after those that it precedes
	if step := pts - t.last; t.continuous && step > 0 && step <= waited+maxPause {
		t.elapsed += step
	} else {
		t.elapsed += waited
	}
	t.last, t.seen, t.continuous = pts, cmp.Or(t.seen, now).Add(waited), true
	return t.elapsed
}

// pacer holds frames back until they are due.
type pacer struct {
	due           time.Time
	elapsed, step time.Duration
}

// pass notes a frame of the source, wanted or not. In a time lapse, long steps are the rule.
func (p *pacer) pass(elapsed time.Duration, t *track) {
	step, longest := elapsed-p.elapsed, maxPause
	if t.live {
		longest = max(maxLivePause, min(2*p.step, maxPause))
	}
	if step <= longest || t.frameRate > 0 && step.Seconds()*t.frameRate < 2 {
		if p.due = p.due.Add(step); t.live && t.playlist {
			p.due = p.due.Add(-step / playlistHaste)
		}
	}
	p.elapsed, p.step = elapsed, step
}

// wait returns when the last frame passed is due. A live source never catches up at once, since that burst would be dropped.
func (p *pacer) wait(ctx context.Context, live bool) {
	if late := time.Since(p.due); late > maxLag || live && late > p.step/2 {
		p.due = time.Now()
	}
	select {
	case <-time.After(time.Until(p.due)):
	case <-ctx.Done():
	}
}
