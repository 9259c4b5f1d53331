package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 1500 * time.Millisecond // jitter adds or takes up to a half
	// Cameras lock an account after a few failures.
	firstPasswordRetry = time.Minute
	lastPasswordRetry  = 10 * time.Minute
	// maxRestarts is how often a device may fail with no frame getting through before a file is given up.
	maxRestarts = 5
	// A failure that only repeats is reported again after this long, and then after twice as long each time.
	firstReminder = time.Minute
	lastReminder  = time.Hour
)

// supervisor runs a stream's source again and again, and decides when to and when to stop.
type supervisor struct {
	*Stream
	retry, passwordRetry *backoff.ExponentialBackOff
	outage
}

// outage is the time since a frame last got through.
type outage struct {
	failures int
	began    time.Time
	cause    string // that was last reported
	reported time.Time
	reminder time.Duration
}

func newSupervisor(s *Stream) *supervisor {
	return &supervisor{
		Stream:        s,
		retry:         &backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: lastRetry, Multiplier: 2, RandomizationFactor: 0.5},
		passwordRetry: &backoff.ExponentialBackOff{InitialInterval: firstPasswordRetry, MaxInterval: lastPasswordRetry, Multiplier: 2},
	}
}

func (s *supervisor) run(ctx context.Context) error {
	var source *ingest.Source
	for {
		var err error
		if source == nil || !source.Live() { // a live one carries its indexes on
			if source, err = s.newSource(); err != nil {
				return err
			}
		}
		passed := func(o *output) uint64 { return o.passed.Load() }
		before := s.total(passed)
		if err = s.attempt(ctx, source); err != nil && s.nvdec != nil {
			err = s.blameDevice(err)
		}
		progressed := !s.stuck.Swap(false) && s.total(passed) > before
		if progressed {
			s.outage = outage{}
			s.retry.Reset()
			s.passwordRetry.Reset()
		}
		if over, err := s.isOver(ctx, source, err, progressed); over {
			return err
		}
		sleep(ctx, s.fail(err, time.Now()))
	}
}

// isOver judges how an attempt ended, and returns the error that the stream ends with.
func (s *supervisor) isOver(ctx context.Context, source *ingest.Source, err error, progressed bool) (bool, error) {
	switch {
	case errors.Is(err, plan.ErrDeviceLost):
		return true, err
	case s.complete():
		return true, nil
	case ctx.Err() != nil && s.Export && !source.Live() && err != nil:
		return true, errInterrupted
	case err == nil || ctx.Err() != nil:
		return true, nil //nolint:nilerr // being told to stop is no failure
	case errors.As(err, &lastingError{}):
		return true, err
	case source.Live() && !s.Export:
		return false, nil
	default:
		return !errors.As(err, &deviceError{}) || !progressed && s.failures+1 >= maxRestarts, err
	}
}

// fail reports a failure unless it only repeats, and returns how long to wait.
func (s *supervisor) fail(cause error, now time.Time) (wait time.Duration) {
	if wait = s.retry.NextBackOff(); errors.Is(cause, ingest.ErrUnauthorized) {
		wait = s.passwordRetry.NextBackOff()
	}
	s.vitals.enter(status.Reconnecting, cause)
	if s.failures++; s.failures == 1 {
		s.began = now
	}
	details := []any{"source", s.config.Location.String(), "cause", cause, "in", wait.Round(time.Millisecond)}
	switch {
	case cause.Error() != s.cause:
		if errors.Is(cause, ingest.ErrStalled) {
			s.journal.write(s.log, slog.LevelWarn, "stalled", "source", s.config.Location.String())
			s.announce(status.Event{Event: "stalled"}, cause)
		}
		s.journal.write(s.log, slog.LevelWarn, "trying again", details...)
		s.reminder = firstReminder
	case now.Sub(s.reported) >= s.reminder:
		s.journal.write(s.log, slog.LevelWarn, "still trying", append(details, "failures", s.failures, "for", now.Sub(s.began).Round(time.Second))...)
		s.reminder = min(2*s.reminder, lastReminder)
	default:
		return wait
	}
	s.cause, s.reported = cause.Error(), now
	s.announce(status.Event{Event: "reconnecting", Failures: s.failures, RetryIn: wait.Milliseconds()}, cause)
	return wait
}
