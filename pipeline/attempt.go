package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// decoded is a frame as the source hands it over. Each output that is offered it releases it once.
type decoded struct {
	*tensor.Frame
	lap      int64
	epoch    int // how many formats this attempt has met
	progress float64
	live     bool // it may be dropped
	offered  time.Time
}

// attempt is one run of the source, which feeds a chain for each output.
type attempt struct {
	*Stream
	chains []*chain
	stop   func()

	// These belong to the goroutine that decodes.
	at      position
	elapsed time.Duration
	gates
	gateFailure error
	takers      []*chain // of the frame at that position
	format      tensor.Format
	epoch       int

	hasTensor  sync.Once
	announcing sync.Mutex
	announced  int // the last epoch that had its event
}

// attempt runs the source once. Whatever ends it, the source stops first and each chain then drains.
func (s *Stream) attempt(ctx context.Context, source *ingest.Source) error {
	playing, stop := context.WithCancel(ctx)
	defer stop()
	a := &attempt{Stream: s, stop: stop, at: slices.MinFunc(s.outputs, func(a, b *output) int { return a.next.compare(b.next) }).next}
	a.at.index = -1
	for _, o := range s.outputs {
		a.chains = append(a.chains, &chain{attempt: a, output: o, resume: o.next, frames: make(chan decoded, 1)})
	}
	a.gates = newGates(a.chains, source.Download)
	var running sync.WaitGroup
	errs := make([]error, len(a.chains)+1)
	for i, c := range a.chains {
		running.Go(func() { errs[i] = c.run(ctx, stop) })
	}
	s.current = a
	s.playing.Store(false)
	errs[len(a.chains)] = source.Run(playing, func(frame *tensor.Frame, progress float64) { a.share(frame, progress, source.Live() && !s.Export) })
	errs[len(a.chains)] = cmp.Or(a.gateFailure, errs[len(a.chains)])
	for _, c := range a.chains {
		close(c.frames)
	}
	running.Wait()
	if lost := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, plan.ErrDeviceLost) }); lost >= 0 {
		return errs[lost]
	}
	return cmp.Or(errs...)
}

// reach is told of each frame of the source, decoded or not.
func (a *attempt) reach(index int64) {
	if index <= a.at.index {
		a.at.lap++
	}
	if a.complete() { // a batch can end while none of its frames is in a chain
		a.stop()
	}
	a.at.index, a.takers = index, a.takers[:0]
	if a.at.compare(a.unseen) >= 0 {
		a.unseen = position{a.at.lap, index + 1}
		a.received.Add(1)
	}
}

// awaits is false for what a chain has sent before its file was read again.
func (a *attempt) awaits(c *chain) bool { return a.at.compare(c.resume) >= 0 && !c.isComplete() }

// spare counts a frame that an output has no use for, once however often its file is read.
func (a *attempt) spare(c *chain, reason string) {
	if !a.awaits(c) || a.at.compare(c.skipped) < 0 {
		return
	}
	c.skipped = position{a.at.lap, a.at.index + 1}
	if c.drops.add(reason); reason != dropFPS && !c.drops.isHeldUp() {
		c.meter.spared()
	}
}

func (a *attempt) skip(index int64, between bool) {
	reason := dropFPS
	if between {
		reason = dropKeyframes
	}
	a.reach(index)
	for _, c := range a.chains {
		a.spare(c, reason)
	}
}

// wants finds the outputs that a frame is due for.
func (a *attempt) wants(index int64, elapsed time.Duration) bool {
	a.reach(index)
	a.elapsed = elapsed
	for _, c := range a.chains {
		if !c.limiter.keeps(elapsed) {
			a.spare(c, dropFPS)
		} else if a.awaits(c) || a.hasGate(c) && !c.isComplete() {
			a.takers = append(a.takers, c)
		}
	}
	return len(a.takers) > 0
}

func (a *attempt) share(frame *tensor.Frame, progress float64, live bool) {
	if a.gateFailure = a.leaveOutStill(frame, live); a.gateFailure != nil {
		for _, c := range a.takers {
			if live {
				c.drops.add(dropFailed)
			}
		}
		a.takers = nil
		a.stop()
	}
	if len(a.takers) == 0 {
		frame.Release()
		return
	}
	if frame.Format != a.format {
		a.format, a.epoch = frame.Format, a.epoch+1
	}
	var holders atomic.Int64
	holders.Store(int64(len(a.takers)))
	release := frame.Release
	frame.Release = func() {
		if holders.Add(-1) == 0 {
			release()
		}
	}
	for _, c := range a.takers {
		c.offer(decoded{Frame: frame, lap: a.at.lap, epoch: a.epoch, progress: progress, live: live})
	}
}
