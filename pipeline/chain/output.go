package chain

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/journal"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
)

// Owner is the stream that an output belongs to.
type Owner struct {
	Settings *settings.Stream
	Run      string
	Journal  *journal.Journal
	// OnImage hears of each image as soon as it is made, since sending it may wait for long. It may be on the GPU.
	OnImage func(o *Output, frame Frame, bound *plan.Plan, image []byte)
	// OnPassed hears of each frame that has gone through the pipeline, even if it found nobody there.
	OnPassed func(o *Output, frame Frame, bound *plan.Plan)
	// OnSettled hears whenever an output has counted a frame that it was offered.
	OnSettled func(*Output)
}

// Output is one of the results that a stream makes of its frames. It counts each that it is offered exactly once.
type Output struct {
	settings.Output
	Meter *meter.Meter
	// Levels returns what black and white become in each channel of its images.
	Levels func() (black, white [plan.Channels]float64)

	chain
	failure
	progress
	owner   *Owner
	filters []node // that see every frame, on the goroutine that offers it
	gate    *gate  // if it has motion
	mailbox *mailbox
	burst   burst
	catchUp catchUp
	passes  *passes
	clips   *clips // if it makes any
	maker   maker
	member  *member  // if it feeds a batch
	backlog *backlog // if its crops go to a model, unless a batch bounds its frames
	latest  latest
	abandon func() // ends the chain's context

	offered  int64
	admitted atomic.Uint64
	pending  atomic.Int64 // offered, and not yet counted
	// expectsCrops is set while the last frame to leave the chain has sent crops to a model.
	expectsCrops atomic.Bool
	hasTracks    atomic.Bool // that live, after the last frame to reach its tracker
}

// Offer hands a frame to the chain. It waits while an earlier frame of a file does.
func (o *Output) Offer(frame Frame) {
	o.offered++
	o.pending.Add(1)
	if o.catchUp.wasHeld(frame.Arrival) {
		frame.caughtUp = time.Now()
	}
	it := &item{frame: frame, output: o, serial: o.offered}
	it.Frame = frame.Frame
	it.Clock = stages.Clock{Played: frame.Played}
	if frame.Live || o.owner.Settings.Loop { // another file carries on when it is opened again
		it.Clock.Connection = frame.Connection
	}
	it.position = Position{Next: frame.Index + 1, Played: frame.Played}
	for i := range o.filters {
		o.filters[i].process(it)
	}
	if it.err != nil {
		o.settle(it)
		return
	}
	it.queued = time.Now()
	arrival := frame.Arrival
	replaced := o.mailbox.put(o.ctx, it, o.keptUntil(it))
	o.catchUp.note(arrival, replaced != nil)
	if replaced != nil {
		replaced.end(meter.Busy)
		o.settle(replaced)
	}
}

// Start runs the chain. The function that it returns waits for the frames that were offered before Close, and
// returns why the output has failed, if it has. Once ctx has ended, no frame is tried twice.
func (o *Output) Start(ctx context.Context) (finish func() error) {
	ctx, o.abandon = context.WithCancel(ctx)
	o.setContext(ctx)
	if o.member != nil {
		context.AfterFunc(ctx, o.member.resign)
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		o.carry(o.admit, func(it *item) {
			o.expectsCrops.Store(it.hasSentCrops)
			o.settle(it)
			<-o.slots
		})
	}()
	return func() error {
		<-drained
		o.readers.Drain(o.lastChance)
		if o.member != nil {
			o.member.batch.readers.Drain(o.lastChance)
		}
		o.hasLeftReaders.Store(!o.AwaitReaders(o.lastChance))
		o.readers.Close()
		o.abandon()
		o.latest.set(nil)
		o.close()
		o.pool.Close()
		return o.Err()
	}
}

// Announce tells the output's readers that its file is about to play.
func (o *Output) Announce() { o.Flows.Announce(o.route.Subject, o.owner.Settings.Name, o.run) }

// Close says that no more frames will be offered.
func (o *Output) Close() { o.mailbox.close() }

// admit returns the next item once there is room for it. Work is pulled: it waits for all that the item needs
// before it takes the frame, so a camera's is the newest when work on it starts.
func (o *Output) admit() *item {
	if o.isComplete() {
		o.member.leave()
	}
	o.slots <- struct{}{}
	o.maker.reserve()
	isLive, more := o.mailbox.wait()
	switch {
	case !more:
		o.member.leave()
		return nil
	case o.isComplete():
		return o.refuse(meter.Limit)
	case !isLive && o.Err() != nil:
		return o.refuse(meter.Failed)
	case o.member != nil:
		return o.member.apply(isLive)
	}
	if o.model == nil || !isLive {
		return o.take()
	}
	turn, queued := o.reserve()
	it := o.take()
	it.turn, it.backlog = turn, queued
	return it
}

// reserve waits for the turn of a camera's frame, and returns the backlog that it has queued for, if any.
// A camera with nobody in view does not wait for the others' crops.
func (o *Output) reserve() (model.Turn, *backlog) {
	defer o.Meter.Spend(meter.Model, time.Now())
	reserve := func() model.Turn { return o.model.Reserve(o.lastChance) }
	if o.backlog == nil || !o.expectsCrops.Load() {
		return reserve(), nil
	}
	return o.backlog.reserveFrame(o.ctx, reserve), o.backlog
}

// refuse ends the frame that waits, since the output is over.
func (o *Output) refuse(reason meter.Reason) *item {
	o.member.leave()
	it := o.take()
	it.end(reason)
	return it
}

// take returns the frame that waits, bound to its plan.
func (o *Output) take() *item {
	it := o.mailbox.take()
	o.admitted.Add(1)
	it.timeIn(meter.Queue, "wait", it.queued)
	if err := o.maker.bind(it); err != nil {
		it.end(err)
	}
	return it
}

// settle is where every item of a frame ends.
func (o *Output) settle(it *item) {
	failedAt := o.failedAt.Load()
	o.Meter.CountZones(it.Zones, it.Events)
	o.Meter.CountLeftOut(it.LeftOut)
	if it.Tracks != nil {
		o.hasTracks.Store(len(it.Tracks) > 0)
	}
	switch {
	case it.err == nil:
		it.showLastFrame()
		o.remember(it, o.Meter.Publish(it.frame.readyAt()))
	case it.serial < failedAt:
		o.Meter.Drop(reasonFor(it.err), 1)
	default:
		o.Meter.DropQuietly(reasonFor(it.err), 1)
	}
	if it.serial == failedAt && len(o.owner.Settings.Outputs) > 1 { // or else the stream's end says it
		o.log.Error("an output failed", "cause", it.err)
	}
	if it.serial == failedAt && !it.frame.Live {
		o.abandon()
	}
	if it.hasImage && it.serial < failedAt && !errors.Is(it.err, meter.Failed) {
		o.owner.OnPassed(o, it.frame, it.plan)
	}
	o.advance(it)
	it.free()
	if it.batch != nil {
		o.member.batch.release(it.batch)
	}
	o.pending.Add(-1)
	o.owner.OnSettled(o)
}

func (o *Output) isComplete() bool {
	if o.member != nil && o.Pipeline.EndsInImage() {
		return o.member.batch.isComplete()
	}
	return o.Limit > 0 && o.admitted.Load() >= o.Limit
}

// Log returns the logger that names the output.
func (o *Output) Log() *slog.Logger { return o.log }

// IsOver reports whether it has failed, or has all the frames that an export wants.
func (o *Output) IsOver() bool { return o.isComplete() || o.Err() != nil }

// IsIdle reports whether it has counted every frame that it was offered.
func (o *Output) IsIdle() bool { return o.pending.Load() == 0 }

// Renew gives its messages the number of a later lease, and its batch's another. One goroutine calls it.
func (o *Output) Renew(lease, batchLease uint64) {
	o.lease.Store(lease)
	if o.member != nil {
		own := &o.member.batch.lease
		own.Store(max(batchLease, own.Load()))
	}
}
