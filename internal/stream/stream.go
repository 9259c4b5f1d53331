// Package stream joins a source, an executor and a sink, and keeps them going.
package stream

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// Sink takes the finished messages of any number of streams. It may not keep a body.
type Sink interface {
	Send(stream string, meta tensor.Metadata, body []byte) error
}

// Options is what a stream needs beside its config.
type Options struct {
	Executor plan.Executor
	Sink     Sink
	// Threads is how many cores the decoder may use.
	Threads int
	// Export makes the run repeatable: unpaced, lossless, one lap or connection, and no wall clock in messages.
	Export bool
	// Limit ends the stream after this many messages, unless it is 0.
	Limit uint64
	// OnEvent, if set, hears of each change of state.
	OnEvent func(Event)
	// OnSent, if set, hears how many messages have been sent and what share of a file that is.
	OnSent func(count uint64, progress float64)
}

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 4 * time.Second // jitter adds up to a half
	// Cameras lock an account after a few quick failures.
	passwordRetry = time.Minute
	// maxRestarts is how often a device may fail with no frame getting through before a file is given up.
	maxRestarts = 5
)

// stream is one life of a configured stream.
type stream struct {
	Options
	config config.Stream
	log    *slog.Logger
	run    string
	drops  dropCounter

	sent      uint64
	nextIndex int64  // of the frame after the last one sent
	lastCause string // of the trouble that was last reported
}

// deviceError marks a failure of the executor, which starting again may cure.
type deviceError struct{ error }

func (e deviceError) Unwrap() error { return e.error }

// Run plays a stream until it ends or fails for good, or until ctx ends and its last frames have drained.
// It logs its own failure.
func Run(ctx context.Context, cfg config.Stream, options Options) error {
	s := &stream{Options: options, config: cfg, log: slog.With("stream", cfg.Name)}
	s.drops.log = s.log
	if !s.Export {
		id := make([]byte, 8)
		rand.Read(id)
		s.run = hex.EncodeToString(id)
	}
	err := s.supervise(ctx)
	s.reportEnd(err)
	return err
}

func (s *stream) supervise(ctx context.Context) error {
	retry := backoff.NewExponentialBackOff()
	retry.InitialInterval, retry.MaxInterval, retry.Multiplier = firstRetry, lastRetry, 2
	var source *ingest.Source
	for fruitless := 1; ; fruitless++ {
		var err error
		if source == nil || !source.Live() { // a live one carries its indexes on
			if source, err = ingest.New(s.sourceOptions()); err != nil {
				return err
			}
		}
		before := s.sent
		err = s.attempt(ctx, source)
		if s.sent > before {
			retry.Reset()
			fruitless = 0
		}
		switch {
		case errors.Is(err, plan.ErrDeviceLost):
			return err
		case s.complete():
			return nil
		case ctx.Err() != nil && s.Export && !source.Live() && err != nil:
			return errors.New("interrupted before its end")
		case err == nil || ctx.Err() != nil:
			return nil //nolint:nilerr // being told to stop is no failure
		case source.Live() && !s.Export:
		case !errors.As(err, &deviceError{}) || fruitless >= maxRestarts:
			return err
		}
		wait := retry.NextBackOff()
		if errors.Is(err, ingest.ErrUnauthorized) {
			wait = passwordRetry
		}
		s.reportRetry(err, wait)
		sleep(ctx, wait)
	}
}

func (s *stream) complete() bool { return s.Limit > 0 && s.sent >= s.Limit }

func (s *stream) sourceOptions() ingest.Options {
	c := &s.config
	options := ingest.Options{
		Source: c.Source, Username: c.Username, Password: c.Password,
		RTSPTransport: c.RTSPTransport, SkipTLSVerify: !c.TLSVerify, StallTimeout: c.StallTimeout,
		Pace: c.Pace && !s.Export, Loop: c.Loop && !s.Export, Lossless: s.Export,
		Resume: s.nextIndex, Threads: s.Threads, OnDrop: s.drops.add,
	}
	if c.FPS != nil {
		options.FPS = *c.FPS
	}
	return options
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
