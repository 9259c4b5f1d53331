// Package stream joins a source, an executor and a sink, and keeps them going.
package stream

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/plan"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 4 * time.Second // jitter adds up to a half
	// Cameras lock an account after a few quick failures.
	passwordRetry = time.Minute
	// maxRestarts is how often a device may fail with no frame getting through before a file is given up.
	maxRestarts = 5
)

// Stream is one life of a configured stream.
type Stream struct {
	*Options
	// OnSent, if set, hears how many messages an export has sent and what share of a file that is. Outputs call it at once.
	OnSent func(count uint64, progress float64)

	config  config.Stream
	log     *slog.Logger
	run     string
	outputs []*output
	nvdec   *ingest.NVDEC
	wants   func(index int64, elapsed time.Duration) bool // of the attempt under way

	stuck     atomic.Bool // an output has failed before it passed a single frame of the attempt
	lastCause string      // of the trouble that was last reported
}

// deviceError marks a failure of the executor, which starting again may cure.
type deviceError struct{ error }

func (e deviceError) Unwrap() error { return e.error }

// lastingError marks a failure that starting again would not cure, even for a camera.
type lastingError struct{ error }

// Config returns the stream's settings.
func (s *Stream) Config() *config.Stream { return &s.config }

// Run plays the stream until it ends or fails for good, or until ctx ends and its last frames have drained.
// It logs its own failure.
func (s *Stream) Run(ctx context.Context) error {
	err := s.chooseDecoder()
	if err == nil {
		err = s.supervise(ctx)
	}
	for _, o := range s.outputs {
		if o.leave != nil {
			o.leave()
		}
	}
	for _, o := range s.outputs {
		err = cmp.Or(err, o.close())
	}
	s.reportEnd(err)
	return err
}

func (s *Stream) chooseDecoder() error {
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
func (s *Stream) blameDevice(cause error) error {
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

func (s *Stream) supervise(ctx context.Context) error {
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
		passed := func(o *output) uint64 { return o.passed.Load() }
		before := s.total(passed)
		if err = s.attempt(ctx, source); err != nil && s.nvdec != nil {
			err = s.blameDevice(err)
		}
		if !s.stuck.Swap(false) && s.total(passed) > before {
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
			return errInterrupted
		case err == nil || ctx.Err() != nil:
			return nil //nolint:nilerr // being told to stop is no failure
		case errors.As(err, &lastingError{}):
			return err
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

func (s *Stream) total(of func(*output) uint64) (total uint64) {
	for _, o := range s.outputs {
		total += of(o)
	}
	return total
}

func (s *Stream) complete() bool {
	return !slices.ContainsFunc(s.outputs, func(o *output) bool { return !o.isComplete() })
}

func (s *Stream) newSource() (*ingest.Source, error) {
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
				o.drops.count(dropDamaged, frames, o.passed.Load() > 0) // every camera is joined between keyframes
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
