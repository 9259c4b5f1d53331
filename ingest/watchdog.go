package ingest

import (
	"context"
	"fmt"
	"time"
)

// AlarmClock is what timeouts are measured by.
type AlarmClock interface {
	Now() time.Time
	AfterFunc(wait time.Duration, ring func()) (stop func() bool)
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(wait time.Duration, ring func()) (stop func() bool) {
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
	state := *w // for the alarm's goroutine
	silence := w.options.StallTimeout
	left, cause := w.options.StartTimeout-w.options.Clock.Now().Sub(w.since), state.noPicture
	if w.hasPicture && (left > silence || w.options.StartTimeout <= silence && left > 0) {
		left, cause = silence, state.silence
	}
	if left <= 0 {
		w.cancel(cause())
	}
	stop := w.options.Clock.AfterFunc(left, func() { w.cancel(cause()) })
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
		w.hasPicture, w.since = true, w.options.Clock.Now()
	}
}

func (w *watchdog) silence() error {
	return fmt.Errorf("%w for %s", ErrStalled, w.options.StallTimeout)
}

func (w *watchdog) noPicture() error {
	message := "%w within %s of connecting; check that the stream is turned on, and that no firewall holds it back"
	if w.hasPackets && w.options.KeyframesOnly {
		message = "%w with a clean keyframe for %s, and keyframes_only needs one; check the network for loss, " +
			"turn off the camera's intra refresh, and shorten its keyframe interval or raise start_timeout"
	} else if w.hasPackets {
		message = "%w that decodes cleanly for %s; check the network for loss, " +
			"and shorten the camera's keyframe interval or raise start_timeout"
	}
	return fmt.Errorf(message, ErrStalled, w.options.StartTimeout)
}
