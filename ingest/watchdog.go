package ingest

import (
	"context"
	"fmt"
	"time"

	"github.com/streamd-io/streamd/internal/words"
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
	w.options.Pulse.await(w.options.Clock.Now())
	left, cause := w.patience()
	hasPackets := w.hasPackets // for the alarm's goroutine
	ring := func() { w.cancel(cause(w.options, hasPackets)) }
	if left <= 0 {
		ring()
	}
	stop := w.options.Clock.AfterFunc(left, ring)
	defer stop()
	wait()
}

// patience returns how long the source may now keep us waiting, and what explains a longer wait.
func (w *watchdog) patience() (time.Duration, func(o *Options, hasPackets bool) error) {
	silence := w.options.StallTimeout
	left := w.options.StartTimeout - w.options.Clock.Now().Sub(w.since)
	if w.hasPicture && (left > silence || w.options.StartTimeout <= silence && left > 0) {
		return silence, errSilence
	}
	return left, errNoCleanPicture
}

func (w *watchdog) sawPacket() {
	if w == nil {
		return
	}
	waited := w.rest()
	if w.hasPackets { // the wait for the first is no gap between two
		w.options.Pulse.expect(waited)
	}
	w.hasPackets = true
}

// rest ends the wait for a packet, and returns how long it was.
func (w *watchdog) rest() time.Duration {
	if w == nil {
		return 0
	}
	return w.options.Pulse.rest(w.options.Clock.Now())
}

func (w *watchdog) sawPicture() {
	if w != nil {
		w.hasPicture, w.since = true, w.options.Clock.Now()
	}
}

func errSilence(o *Options, _ bool) error {
	return fmt.Errorf("%w for %s", ErrStalled, words.Limit(o.StallTimeout))
}

func errNoCleanPicture(o *Options, hasPackets bool) error {
	message := "%w within %s of connecting; check that the stream is turned on, and that no firewall holds it back"
	if hasPackets && o.KeyframesOnly {
		message = "%w with a clean keyframe for %s, and keyframes_only needs one; check the network for loss, " +
			"turn off the camera's intra refresh, and shorten its keyframe interval or raise start_timeout"
	} else if hasPackets {
		message = "%w that decodes cleanly for %s; check the network for loss, " +
			"and shorten the camera's keyframe interval or raise start_timeout"
	}
	return fmt.Errorf(message, ErrStalled, words.Limit(o.StartTimeout))
}
