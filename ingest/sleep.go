package ingest

import (
	"context"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/clock"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/filter"
	"github.com/streamd-io/streamd/tensor"
)

// leastCatchUp is the time that a camera has to catch up in, unless it has slept for longer.
const leastCatchUp = 5 * time.Second

// Sleep lets a source decode only the keyframes of a still scene. The packets between are held until the next shows
// whether anything has changed. If so, their frames are delivered first.
type Sleep interface {
	// MaySleep reports whether the frames after a time played may be held back.
	MaySleep(ctx context.Context, played time.Duration) bool
	// Rest hears of each frame that is, at about its own time.
	Rest()
	// IsStill reports whether a keyframe shows no change. It does not take the frame over.
	IsStill(*tensor.Frame) (bool, error)
	// Skip hears in place of Wanted of each frame that is then left undecoded, with its time and that of the last.
	Skip(index int64, before, played time.Duration)
	// Wake hears that the frames which have arrived so far come in a burst, and how long that may take.
	Wake(within time.Duration)
}

// sleepWatcher shows a Sleep what a playback's skipper sees.
type sleepWatcher struct {
	*playback
	sleep Sleep
}

func (w sleepWatcher) MaySleep(played time.Duration) bool { return w.sleep.MaySleep(w.ctx, played) }

func (w sleepWatcher) OnHold() {
	if !w.isPaced() {
		w.sleep.Rest()
	}
}

func (w sleepWatcher) IsStill(keyframe av.Frame) (bool, error) {
	own := keyframe.Copy()
	frame, err := w.filters.Wrap(own, filter.Neighbours{})
	if err != nil {
		own.Free()
		return false, nil //nolint:nilerr // it fails again in its turn, where it has an index
	}
	w.source.delivering = own
	isStill, err := w.sleep.IsStill(frame)
	w.source.delivering = av.Frame{}
	frame.Release()
	if !isStill || err != nil {
		return false, err
	}
	return true, w.releaseHeld(av.Frame{}) // the frame that it waits for is about to be skipped
}

func (w sleepWatcher) OnWake(oldest time.Time) {
	within := max(time.Since(oldest), leastCatchUp)
	if backlog, isLive := w.input.(*demux.Backlog); isLive {
		backlog.Excuse(within)
	}
	w.sleep.Wake(within)
}

// skipStill counts a frame that was held, and has turned out not to be needed.
func (p *playback) skipStill(stamp clock.Stamp) {
	s := p.source
	before := s.clock.Elapsed
	index := p.count(stamp)
	if p.isPaced() && p.ctx.Err() == nil {
		s.pacer.Wait(p.ctx, p.track.Live)
		s.options.Sleep.Rest()
	}
	s.options.Sleep.Skip(index, before, s.clock.Elapsed)
}

// wakeAtStall decodes what a source had sent before it went silent. No keyframe will come to show a change in that.
func (p *playback) wakeAtStall(caller context.Context) {
	if p.ctx.Err() == nil || caller.Err() != nil {
		return
	}
	own := p.ctx
	p.ctx = caller
	_ = p.skipper.Wake() // the stall is the cause to report
	p.ctx = own
}
