package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
)

// outlet takes the parcels of one output or batch out of the daemon, by way of a detector if it has one.
// One goroutine starts them, and one finishes them in the same order.
type outlet struct {
	*Options
	log     *slog.Logger
	run     string
	route   sink.Route
	detect  *stages.Detect
	seq     uint64 // of the next parcel that is sealed
	lease   atomic.Uint64
	isBatch bool
	answers *atomic.Uint64 // on the detector's subject, to any outlet
	// The context that parcels are started with, and the one that gives them all the same last chance.
	trying, asking context.Context
	// A camera's frames that arrived before these, in Unix nanoseconds, have been held up: by a file in their
	// batch that waited for a detector, and by a message that waited for NATS.
	staleBefore, heldUpBefore atomic.Int64
	// Each kind of trouble is logged once a minute.
	badReplies, silences, failures rate.Sometimes
}

// maxHoldUp is how long a camera's frame may wait behind a message that NATS is slow to take. Tests change it.
var maxHoldUp = time.Second

var errInterrupted = errors.New("interrupted before its end")

// start sends a parcel to the detector, if there is one. Once ctx has ended nothing is tried twice.
func (o *outlet) start(ctx context.Context, p *parcel) {
	if o.detect == nil {
		return
	}
	p.answered = make(chan error, 1)
	request, err := p.seal(o.run, o.seq, o.lease.Load())
	o.seq++
	if o.trying != ctx {
		o.trying, o.asking = ctx, grace.After(ctx, lastChance)
	}
	asking := o.asking
	go func() {
		defer close(p.answered)
		if err == nil {
			err = o.consult(ctx, asking, p, request)
		}
		p.answered <- err
	}()
}

// finish publishes what there is to publish of a parcel, or counts its frames as dropped.
func (o *outlet) finish(ctx context.Context, p *parcel) error {
	if o.detect == nil {
		return o.publishImage(ctx, p)
	}
	if err := <-p.answered; err != nil {
		return o.giveUp(ctx, p, err)
	}
	for _, each := range p.pictures {
		if err := o.publishFindings(ctx, each); err != nil {
			return err
		}
	}
	return nil
}

func (o *outlet) publishFindings(ctx context.Context, p *picture) error {
	if p.hasFailed() {
		return nil
	}
	if p.live && p.samples[0].Arrival < o.staleBefore.Load() {
		p.from.drops.add(dropDetector)
		return nil
	}
	if o.isHeldUp(p) {
		p.from.drops.add(dropNATS)
		return nil
	}
	defer p.from.meter.time(linkPublish, time.Now())
	message, err := o.findings(p)
	if err == nil {
		err = o.publish(ctx, p.from.route, message, p.live, p.from.drops.block)
	}
	if err != nil {
		return o.giveUp(ctx, &parcel{pictures: []*picture{p}}, err)
	}
	p.from.published(p)
	return nil
}

func (o *outlet) isHeldUp(p *picture) bool {
	return p.live && p.samples[0].Arrival < o.heldUpBefore.Load()
}

func (o *outlet) publishImage(ctx context.Context, p *parcel) error {
	if slices.ContainsFunc(p.pictures, o.isHeldUp) {
		p.drop(dropNATS)
		return nil
	}
	if err := o.sendImage(ctx, p, p.mayDrop()); err != nil {
		return o.giveUp(ctx, p, err)
	}
	return nil
}

func (o *outlet) sendImage(ctx context.Context, p *parcel, mayDrop bool) error {
	defer p.time(linkPublish, time.Now())
	message, err := p.seal(o.run, o.seq, o.lease.Load())
	if err == nil {
		err = o.publish(ctx, o.route, message, mayDrop, p.block)
	}
	if err != nil {
		return err
	}
	o.seq++
	for _, picture := range p.pictures {
		picture.from.published(picture)
	}
	return nil
}

func (o *outlet) publish(ctx context.Context, route sink.Route, message sink.Message, mayDrop bool, block func(reason string)) error {
	defer func(start time.Time) {
		if time.Since(start) > maxHoldUp {
			o.heldUpBefore.Store(time.Now().Add(-maxHoldUp).UnixNano())
		}
	}(time.Now())
	for {
		err := o.Sink.Send(route, message)
		if !errors.Is(err, sink.ErrUnavailable) || mayDrop || ctx.Err() != nil {
			return err
		}
		block(dropNATS)
		sleep(ctx, 50*time.Millisecond)
	}
}

// giveUp counts a parcel as dropped if the trouble is outside the daemon, and its frames are live or the daemon is stopping.
func (o *outlet) giveUp(ctx context.Context, p *parcel, cause error) error {
	reason := reasonFor(cause)
	switch {
	case reason == "":
		return cause
	case ctx.Err() != nil && o.Export:
		return errInterrupted
	case ctx.Err() == nil && !p.mayDrop():
		return cause
	}
	p.drop(reason)
	return nil
}

// reasonFor returns nothing for trouble inside the daemon.
func reasonFor(cause error) string {
	switch {
	case errors.Is(cause, plan.ErrDeviceLost):
		return ""
	case errors.Is(cause, sink.ErrUnavailable):
		return dropNATS
	case errors.Is(cause, sink.ErrNoAnswer):
		return dropDetector
	case errors.As(cause, &badReply{}):
		return dropReply
	default:
		return ""
	}
}
