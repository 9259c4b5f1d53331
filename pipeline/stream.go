// Package pipeline joins a source, an executor and a sink, and keeps them going.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/pipeline/settings"
)

// Stream is one life of a configured stream.
type Stream struct {
	*Options
	// OnSent, if set, hears how many messages an export has sent and what share of a file that is. Outputs call it at once.
	OnSent func(count uint64, progress float64)

	config  settings.Stream
	log     *slog.Logger
	run     string
	lease   atomic.Uint64
	threads int
	outputs []*output
	watched *output // whose pictures the monitor sees
	nvdec   *ingest.NVDEC
	current *attempt

	journal  journal
	vitals   vitals
	why      atomic.Pointer[string]
	received atomic.Int64
	unseen   position    // of the first frame that has not been received, however often a file is read again
	playing  atomic.Bool // the attempt has passed a frame
	stuck    atomic.Bool // an output has failed before it passed a single frame of the attempt
}

// deviceError marks a failure of the executor, which starting again may cure.
type deviceError struct{ error }

func (e deviceError) Unwrap() error { return e.error }

// lastingError marks a failure that starting again would not cure, even for a camera.
type lastingError struct{ error }

// Config returns the stream's settings.
func (s *Stream) Config() *settings.Stream { return &s.config }

// Run plays the stream until it ends or fails for good, or until ctx ends and its last frames have drained.
// It logs its own failure.
func (s *Stream) Run(ctx context.Context) error {
	stopWatching := func() {}
	if !s.Export {
		stopWatching = s.watch()
	}
	for _, o := range s.outputs {
		if o.resign != nil {
			defer o.resign()
			defer context.AfterFunc(ctx, o.resign)()
		}
	}
	err := s.chooseDecoder()
	if err == nil {
		err = newSupervisor(s).run(ctx)
	}
	stopWatching()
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

// WillStop gives the word for why its context is about to end, which its last event carries.
func (s *Stream) WillStop(why string) { s.why.Store(&why) }

func (s *Stream) chooseDecoder() error {
	switch gpu, onGPU := s.Executor.GPU(); {
	case s.config.Decoder == ingest.DecoderNVDEC && !onGPU:
		return errors.New("decoder nvdec needs a GPU, and the stages run on the CPU; set decoder to auto")
	case s.config.Decoder == ingest.DecoderNVDEC:
		s.nvdec = &ingest.NVDEC{GPU: gpu}
	case s.config.Decoder == ingest.DecoderAuto && onGPU:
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
	options := s.config.Ingest()
	options.Pace, options.Loop, options.Lossless = options.Pace && !s.Export, options.Loop && !s.Export, s.Export
	options.Threads, options.NVDEC, options.Log = s.threads, s.nvdec, s.log
	options.OnDecode = s.vitals.decoded
	options.Wanted = func(index int64, elapsed time.Duration) bool { return s.current.wants(index, elapsed) }
	options.OnSkip = func(index int64, between bool) { s.current.skip(index, between) }
	options.OnDrop = func(frames int64, late bool) {
		reason := dropDamaged
		if late {
			reason = dropDecoder
		}
		s.received.Add(frames)
		for _, o := range s.outputs {
			o.drops.count(reason, frames, s.playing.Load()) // every camera is joined between keyframes
		}
	}
	return ingest.New(options)
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
