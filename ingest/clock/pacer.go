package clock

import (
	"context"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

const (
	// maxLivePause is short, because sleeping through a missed segment would miss the next.
	maxLivePause = 500 * time.Millisecond
	// PlaylistHaste plays a live playlist or a growing file faster by one part in so many, to work off the lag that
	// each hitch leaves.
	PlaylistHaste = 50
	maxLag        = time.Second // further behind than this, catching up would be a flood
)

// Pacer holds frames back until they are due.
type Pacer struct {
	due           time.Time
	elapsed, step time.Duration
}

// Pass notes a frame of the source, wanted or not. In a time lapse, long steps are the rule.
func (p *Pacer) Pass(elapsed time.Duration, t *av.Track) {
	step, longest := elapsed-p.elapsed, maxPause
	if t.Live {
		longest = max(maxLivePause, min(2*p.step, maxPause))
	}
	if step <= longest || t.FrameRate > 0 && step.Seconds()*t.FrameRate < 2 {
		p.due = p.due.Add(step)
		if t.Live && (t.Playlist || t.Growing) {
			p.due = p.due.Add(-step / PlaylistHaste)
		}
	}
	p.elapsed, p.step = elapsed, step
}

// Wait returns when the last frame passed is due. A live source never catches up in a burst, which would be dropped.
func (p *Pacer) Wait(ctx context.Context, live bool) {
	if late := time.Since(p.due); late > maxLag || live && late > p.step/2 {
		p.due = time.Now()
	}
	select {
	case <-time.After(time.Until(p.due)):
	case <-ctx.Done():
	}
}
