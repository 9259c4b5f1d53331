// Package stream joins a source, an executor and a sink, and keeps them going.
package stream

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// Sink takes the finished messages of any number of streams. It may not keep a body.
type Sink interface {
	Send(topic string, meta tensor.Metadata, body []byte) error
}

// Options is what a stream needs beside its config.
type Options struct {
	Executor plan.Executor
	Sink     Sink
	// Threads is how many cores the decoder may use.
	Threads int
	// Export makes the run repeatable: unpaced, lossless, one lap or connection, and no wall clock in messages.
	Export bool
	// Limit ends each output after this many messages, unless it is 0.
	Limit uint64
	// OnEvent, if set, hears of each change of state.
	OnEvent func(Event)
	// OnSent, if set, hears how many messages have been sent and what share of a file that is. Outputs call it at once.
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
	config  config.Stream
	log     *slog.Logger
	run     string
	outputs []*output
	nvdec   *ingest.NVDEC
	wants   func(index int64, elapsed time.Duration) bool // of the attempt under way

	lastCause string // of the trouble that was last reported
}

// deviceError marks a failure of the executor, which starting again may cure.
type deviceError struct{ error }

func (e deviceError) Unwrap() error { return e.error }

// Run plays a stream until it ends or fails for good, or until ctx ends and its last frames have drained.
// It logs its own failure.
func Run(ctx context.Context, cfg config.Stream, options Options) error {
	s := &stream{Options: options, config: cfg, log: slog.With("stream", cfg.Name)}
	for _, settings := range cfg.Outputs {
		o := &output{Output: settings, log: s.log}
		if o.Name != "" {
			o.log = s.log.With("output", o.Name)
		}
		o.drops.log, s.outputs = o.log, append(s.outputs, o)
	}
	if !s.Export {
		id := make([]byte, 8)
		rand.Read(id)
		s.run = hex.EncodeToString(id)
	}
	err := s.chooseDecoder()
	if err == nil {
		err = s.supervise(ctx)
	}
	s.reportEnd(err)
	return err
}

func (s *stream) chooseDecoder() error {
	switch gpu, onGPU := s.Executor.GPU(); {
	case s.config.Decoder == config.NVDEC && !onGPU:
		return errors.New("decoder nvdec needs a GPU, and the stages run on the CPU; set decoder to auto")
	case s.config.Decoder == config.NVDEC:
		s.nvdec = &ingest.NVDEC{GPU: gpu}
	case s.config.Decoder == config.Auto && onGPU:
		s.nvdec = &ingest.NVDEC{GPU: gpu, OnFallback: func(cause error) { s.log.Info("decoding in software, not with NVDEC", "because", cause) }}
	}
	return nil
}

// blameDevice finds out whether the decoder failed because the device is lost, which FFmpeg does not say.
func (s *stream) blameDevice(cause error) error {
	_, free, err := s.Executor.Allocate(1)
	if err == nil {
		free()
	}
	switch {
	case errors.Is(err, plan.ErrDeviceLost):
		return err
	case errors.Is(cause, ingest.ErrNVDEC):
		return deviceError{cause}
	default:
		return cause
	}
}

func (s *stream) supervise(ctx context.Context) error {
	retry := backoff.NewExponentialBackOff()
	retry.InitialInterval, retry.MaxInterval, retry.Multiplier = firstRetry, lastRetry, 2
	var source *ingest.Source
	for fruitless := 1; ; fruitless++ {
		var err error
		if source == nil || !source.Live() { // a live one carries its indexes on
			if source, err = s.newSource(); err != nil {
				return err
			}
		}
		before := s.published()
		if err = s.attempt(ctx, source); err != nil && s.nvdec != nil {
			err = s.blameDevice(err)
		}
		if s.published() > before {
			s.lastCause = ""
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

func (s *stream) published() (total uint64) {
	for _, o := range s.outputs {
		total += o.sent.Load()
	}
	return total
}

func (s *stream) isComplete(o *output) bool { return s.Limit > 0 && o.sent.Load() >= s.Limit }

func (s *stream) complete() bool {
	return !slices.ContainsFunc(s.outputs, func(o *output) bool { return !s.isComplete(o) })
}

func (s *stream) newSource() (*ingest.Source, error) {
	for _, o := range s.outputs {
		o.limiter = limiter{rate: o.FPS}
	}
	c := &s.config
	return ingest.New(ingest.Options{
		Source: c.Source, Username: c.Username, Password: c.Password,
		RTSPTransport: c.RTSPTransport, SkipTLSVerify: !c.TLSVerify, StallTimeout: c.StallTimeout,
		Live: c.Live, Pace: c.Pace && !s.Export, Loop: c.Loop && !s.Export, Lossless: s.Export, Threads: s.Threads, NVDEC: s.nvdec,
		Wanted: func(index int64, elapsed time.Duration) bool { return s.wants(index, elapsed) },
		OnDamage: func(frames int64) {
			for _, o := range s.outputs {
				o.drops.add(dropDamaged, frames)
			}
		},
	})
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
