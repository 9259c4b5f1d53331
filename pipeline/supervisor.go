package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/rtsp"
	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/status"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 1500 * time.Millisecond // jitter adds or takes up to a half
	maxDrain   = time.Second
	// Cameras lock an account after a few failures.
	firstPasswordRetry = time.Minute
	lastPasswordRetry  = 10 * time.Minute
	// Some refuse a password by hanging up, which a camera that is starting does too, but not so often in a row.
	maxHangUps = 3
	// A source that is over a limit, as by redirecting in a loop, costs several requests and seldom heals soon.
	firstLimitRetry = 5 * time.Second
	lastLimitRetry  = 30 * time.Second
	// maxRestarts is how often NVDEC may fail with no frame getting through before a file is given up.
	maxRestarts = 5
	// A failure that only repeats is reported again after this long, and then after twice as long each time.
	firstReminder = time.Minute
	lastReminder  = time.Hour
)

// supervisor runs a stream's source again and again, and decides when to and when to stop.
type supervisor struct {
	feeder
	retry, passwordRetry, limitRetry *backoff.ExponentialBackOff
	outage
	wasCutShort bool // it was stopped before the source had ended
}

// outage is the time since a frame last got through.
type outage struct {
	failures int
	hangUps  int // in a row, in answer to the login
	began    time.Time
	cause    string // that was last reported
	reported time.Time
	reminder time.Duration
}

func newSupervisor(s *Stream) *supervisor {
	return &supervisor{
		feeder: feeder{Stream: s},
		retry: &backoff.ExponentialBackOff{
			InitialInterval: firstRetry, MaxInterval: lastRetry, Multiplier: 2, RandomizationFactor: 0.5,
		},
		passwordRetry: &backoff.ExponentialBackOff{
			InitialInterval: firstPasswordRetry, MaxInterval: lastPasswordRetry, Multiplier: 2,
		},
		limitRetry: &backoff.ExponentialBackOff{
			InitialInterval: firstLimitRetry, MaxInterval: lastLimitRetry, Multiplier: 2,
		},
	}
}

// run returns the source's failure, if that has ended the stream.
func (s *supervisor) run(ctx context.Context) error {
	if err := s.chooseDecoder(); err != nil {
		return err
	}
	defer s.nvdec.Close()
	s.awaitSubscribers(ctx)
	for {
		if !s.isLive() { // a live source carries its indexes on
			if err := s.open(); err != nil {
				return err
			}
		}
		before := s.delivered
		err := s.feed(ctx)
		if s.delivered > before {
			s.outage = outage{}
			s.retry.Reset()
			s.passwordRetry.Reset()
			s.limitRetry.Reset()
		}
		switch {
		case err == nil || isLost(err):
			return err
		case ctx.Err() != nil || s.isOver():
			s.wasCutShort = !s.isOver()
			return nil //nolint:nilerr // being told to stop is no failure
		case !s.mayRecover(err):
			return err
		}
		s.awaitIdle(ctx)
		if ctx.Err() == nil {
			s.connection.Add(1)
			grace.Sleep(ctx, s.fail(err, time.Now()))
		}
	}
}

// awaitSubscribers keeps a file from playing before those who wait for it have connected, and tells them of it.
func (s *supervisor) awaitSubscribers(ctx context.Context) {
	isLive := s.settings.Location.SeemsLive()
	if s.settings.Live != nil {
		isLive = *s.settings.Live
	}
	if isLive {
		return
	}
	if s.settings.AwaitsSubscribers() {
		s.options.Flows.AwaitSubscribers(ctx)
	}
	for _, o := range s.outputs {
		o.Announce()
	}
}

// mayRecover reports whether the source is to be opened again after a failure.
func (s *supervisor) mayRecover(err error) bool {
	isEndless := s.isLive() && !s.options.Export || s.settings.Loop
	return isEndless || errors.Is(err, ingest.ErrNVDEC) && s.failures+1 < maxRestarts
}

// awaitIdle lets the last frames of a connection be counted before its end is told. A slow output is not waited for.
func (s *supervisor) awaitIdle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxDrain)
	defer cancel()
	for _, o := range s.outputs {
		s.awaitOutput(ctx, o)
	}
}

// fail reports a failure unless it only repeats, and returns how long to wait.
func (s *supervisor) fail(cause error, now time.Time) (wait time.Duration) {
	s.hangUps++
	if !errors.Is(cause, rtsp.ErrHungUpOnLogin) {
		s.hangUps = 0
	}
	switch {
	case errors.Is(cause, ingest.ErrUnauthorized), s.hangUps >= maxHangUps:
		wait = s.passwordRetry.NextBackOff()
	case ingest.Reason(cause) == failure.OverLimit:
		wait = s.limitRetry.NextBackOff()
	default:
		wait = s.retry.NextBackOff()
	}
	s.enter(status.Reconnecting, cause)
	for _, o := range s.outputs {
		o.Meter.Interrupt()
	}
	s.failures++
	if s.failures == 1 {
		s.began = now
	}
	details := []any{"source", s.settings.Location.String(), "cause", cause, "in", wait.Round(time.Millisecond)}
	switch {
	case cause.Error() != s.cause:
		if errors.Is(cause, ingest.ErrStalled) {
			s.journal.Write(s.log, slog.LevelWarn, "stalled", "source", s.settings.Location.String())
			s.announce(status.Event{Event: "stalled"}, cause)
		}
		s.journal.Write(s.log, slog.LevelWarn, "trying again", details...)
		s.reminder = firstReminder
	case now.Sub(s.reported) >= s.reminder:
		details = append(details, "failures", s.failures, "for", now.Sub(s.began).Round(time.Second))
		s.journal.Write(s.log, slog.LevelWarn, "still trying", details...)
		s.reminder = min(2*s.reminder, lastReminder)
	default:
		return wait
	}
	s.cause, s.reported = cause.Error(), now
	s.announce(status.Event{Event: "reconnecting", Failures: s.failures, RetryIn: wait.Milliseconds()}, cause)
	return wait
}
