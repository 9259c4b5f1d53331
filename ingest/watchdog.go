package ingest

import (
	"context"
	"fmt"
	"time"
)

// alarmClock is what timeouts are measured by. Tests replace it.
type alarmClock interface {
	now() time.Time
	afterFunc(wait time.Duration, ring func()) (stop func() bool)
}

type systemClock struct{}

func (systemClock) now() time.Time { return time.Now() }

func (systemClock) afterFunc(wait time.Duration, ring func()) (stop func() bool) {
	return time.AfterFunc(wait, ring).Stop
}

// watchdog ends a connection that has gone silent, or that yields no clean picture. A nil one waits for ever.
type watchdog struct {
	options *Options
	cancel  context.CancelCauseFunc

	since                  time.Time // connecting began, or the last picture was handed on
	hasPackets, hasPicture bool
}

// guard runs a call that waits for the source. Time spent elsewhere, as in waiting for the consumer, is no stall.
func (w *watchdog) guard(wait func()) {
	if w == nil {
		wait()
		return
	}
	state, silence := *w, w.options.StallTimeout
	left, cause := w.options.StartTimeout-w.options.clock.now().Sub(w.since), state.blindness
	if w.hasPicture && (left > silence || w.options.StartTimeout <= silence && left > 0) {
		left, cause = silence, state.silence
	}
	if left <= 0 {
		w.cancel(cause())
	}
	stop := w.options.clock.afterFunc(left, func() { w.cancel(cause()) })
	defer stop()
	wait()
}

func (w *watchdog) sawPacket() {
	if w != nil {
		w.hasPackets = true
	}
}

func (w *watchdog) sawPicture() {
	if w != nil {
		w.hasPicture, w.since = true, w.options.clock.now()
	}
}

func (w *watchdog) silence() error {
	return fmt.Errorf("%w for %s", ErrStalled, w.options.StallTimeout)
}

func (w *watchdog) blindness() error {
	if w.hasPackets && w.options.KeyframesOnly {
		return fmt.Errorf("%w with a clean keyframe for %s, and keyframes_only needs one; check the network for loss, turn off the camera's intra refresh, "+
			"and shorten its keyframe interval or raise start_timeout", ErrStalled, w.options.StartTimeout)
	}
	if w.hasPackets {
		return fmt.Errorf("%w that decodes cleanly for %s; check the network for loss, and shorten the camera's keyframe interval or raise start_timeout",
			ErrStalled, w.options.StartTimeout)
	}
	return fmt.Errorf("%w within %s of connecting; check that the stream is turned on, and that no firewall holds it back", ErrStalled, w.options.StartTimeout)
}
