// Package pipeline runs streams: it feeds a source's frames to the chains of its outputs, and keeps that going.
// It is not for other programs.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/journal"
	"github.com/streamd-io/streamd/pipeline/monitor"
	"github.com/streamd-io/streamd/pipeline/settings"
)

var errInterrupted = errors.New("interrupted before its end")

// Stream is one life of a configured stream.
type Stream struct {
	// OnSent, if set, hears how many messages have been sent and what share of a file that is. Outputs call it at once.
	OnSent func(count uint64, progress float64)
	// OnLastFrame, if set, hears that a file has been published to its end, before any event says so.
	OnLastFrame func()

	options       *Options
	settings      settings.Stream
	log           *slog.Logger
	journal       *journal.Journal
	run           string
	threads       int
	outputs       []*chain.Output
	stop          func()           // ends the source
	settled       chan struct{}    // wakes who waits for the outputs to be idle
	resumed       []chain.Position // of each output, if it carries on after a bookmark
	resumedFrom   *ingest.Keyframe
	keepsBookmark bool

	vitals     vitals
	pulse      ingest.Pulse
	file       fileWatch
	reading    reading
	formats    formats
	lease      atomic.Uint64
	why        atomic.Pointer[string]
	received   atomic.Int64
	isFile     atomic.Bool  // and no camera, as far as its last frame has shown
	isAsleep   atomic.Bool  // only keyframes are being decoded
	connection atomic.Int64 // counts the times that the source has been opened
}

func newStream(options *Options, keys settings.Stream) *Stream {
	s := &Stream{options: options, settings: keys, log: slog.With("stream", keys.Name), journal: journal.New()}
	s.settings.Loop = keys.Loop && !options.Export
	s.run = options.NewRun()
	s.settled = make(chan struct{}, 1)
	s.connection.Store(1)
	s.formats.logged = map[*chain.Output]mark{}
	s.vitals.monitor = monitor.New(&s.settings)
	s.enter(status.Starting, nil)
	return s
}

func (s *Stream) owner() *chain.Owner {
	return &chain.Owner{
		Settings: &s.settings, Run: s.run, Journal: s.journal,
		OnImage: s.seeImage, OnPassed: s.notePassed, OnSettled: s.noteSettled,
	}
}

func (s *Stream) setOutputs(outputs []*chain.Output) {
	s.outputs = outputs
	isSteady := func(o *chain.Output) bool { return !o.Pipeline.IsRandom() }
	s.vitals.watched = outputs[max(slices.IndexFunc(outputs, isSteady), 0)]
}

// Settings returns what the config says of the stream.
func (s *Stream) Settings() *settings.Stream { return &s.settings }

// Run plays the stream until it ends or fails for good, or until ctx ends and its last frames have drained.
// It logs its own failure.
func (s *Stream) Run(ctx context.Context) error {
	stopWatching := s.watch()
	playing, stop := context.WithCancel(ctx)
	defer stop()
	s.stop = stop
	var finishes []func() error
	for _, o := range s.outputs {
		finishes = append(finishes, o.Start(ctx))
	}
	supervisor := newSupervisor(s)
	var sourceErr error
	if !s.reading.hasEnded.Load() {
		sourceErr = supervisor.run(playing)
	}
	for _, o := range s.outputs {
		o.Close()
	}
	var errs []error
	for _, finish := range finishes {
		errs = append(errs, finish())
	}
	stopWatching()
	if s.reading.hasEnded.Load() {
		s.enter(status.Ended, nil)
		s.log.Info("the file had ended before, so it is not played again")
		return nil
	}

	errs = append(errs, sourceErr)
	err := cmp.Or(errs...)
	switch lost := slices.IndexFunc(errs, isLost); {
	case lost >= 0:
		err = errs[lost]
	case ctx.Err() == nil || !s.options.Export:
	case supervisor.isLive():
		err = nil // that is how the export of a camera ends
	case err != nil || supervisor.wasCutShort:
		err = errInterrupted
	}
	isWhole := err == nil && ctx.Err() == nil
	if isWhole && s.OnLastFrame != nil {
		s.OnLastFrame()
	}
	why := s.why.Load()
	s.reportEnd(err, why)
	s.reading.hasEnded.Store(isWhole && why == nil)
	return err
}

func isLost(err error) bool { return errors.Is(err, plan.ErrDeviceLost) }

// noteSettled stops the source once no output has a use for it.
func (s *Stream) noteSettled(o *chain.Output) {
	if o.IsOver() && (isLost(o.Err()) || s.isOver()) {
		s.stop()
	}
	select {
	case s.settled <- struct{}{}:
	default:
	}
}

// awaitOutput returns once an output has counted all that it was offered. It is for the goroutine that offers.
func (s *Stream) awaitOutput(ctx context.Context, o *chain.Output) {
	for !o.IsIdle() && ctx.Err() == nil {
		select {
		case <-s.settled:
		case <-ctx.Done():
		}
	}
}

func (s *Stream) isOver() bool {
	return !slices.ContainsFunc(s.outputs, func(o *chain.Output) bool { return !o.IsOver() })
}

// WillStop gives the word for why its context is about to end, which its last event carries.
func (s *Stream) WillStop(why string) { s.why.Store(&why) }

// Renew gives a stream's messages the numbers of a later order. One goroutine calls it.
func (s *Stream) Renew(order Order) {
	s.lease.Store(order.Lease)
	for _, o := range s.outputs {
		o.Renew(order.Lease, order.BatchLease)
	}
}

// Lease returns the number under which the stream runs, which is 0 outside a cluster.
func (s *Stream) Lease() uint64 { return s.lease.Load() }

// Outputs returns each by its label. The empty label stands for the first with detections, or else the first.
func (s *Stream) Outputs() map[string]*chain.Output {
	outputs := map[string]*chain.Output{}
	for _, o := range s.outputs {
		outputs[o.Label()] = o
	}
	detects := func(o *chain.Output) bool { return !o.Pipeline.EndsInFrames() }
	outputs[""] = s.outputs[max(slices.IndexFunc(s.outputs, detects), 0)]
	return outputs
}
