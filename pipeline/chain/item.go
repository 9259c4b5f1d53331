package chain

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/stages/motion"
	"github.com/streamd-io/streamd/tensor"
)

// Frame is a decoded frame as a stream hands it over. Each output that is offered it releases it once.
type Frame struct {
	*tensor.Frame
	Played   time.Duration
	Progress float64
	Live     bool // it may be dropped, and is never tried twice
	// Connection counts the times that the source has been opened, and Epoch also the changes of its format.
	Connection, Epoch int64
	// Breaks counts the frames that did not follow the one before: after a loss, or in a new connection, lap or format.
	Breaks int64
	// Sketch returns the one sketch that all outputs share. It works only while the frame is being offered.
	Sketch func() (*motion.Sketch, error)

	caughtUp time.Time // when a camera's frame was decoded, if a sleep had held it back
}

// readyAt returns the time from which a frame's age counts.
func (f *Frame) readyAt() time.Time { return cmp.Or(f.caughtUp, f.Arrival) }

// item is one frame on its way, with the clip that it ends if there is one, or a batch of them.
type item struct {
	stages.Item
	plan   *plan.Plan
	buffer *sink.Buffer
	turn   model.Turn
	// outcome is set while a model or a batch has the item, and tells how that has gone.
	outcome   chan error
	freeReply func()
	err       error // why it has ended

	// These are of a frame.
	frame        Frame
	output       *Output
	position     Position  // of the output, once it is settled
	serial       int64     // its place among the output's items
	queued       time.Time // in the mailbox, and then in a batch
	job          *plan.Job // while it is in the passes
	jobErr       error
	isPadded     bool // its buffer has the padding of its plan already
	hasImage     bool
	isSending    bool // it holds that lock of its output's reuse
	owesSnapshot bool // and the other
	clip         *clip
	backlog      *backlog // that it has queued for
	hasSentCrops bool     // to a model
	batch        *item
	joined       chan bool // tells the batch whether its rows have been made

	// These are of a batch.
	parts []*item
	users atomic.Int32 // its chain, and each frame that has rows in it
}

// frames returns the items of frames that it stands for.
func (it *item) frames() []*item {
	if it.output == nil {
		return it.parts
	}
	return []*item{it}
}

func (it *item) isLive() bool {
	return !slices.ContainsFunc(it.frames(), func(each *item) bool { return !each.frame.Live })
}

// followsFailure reports whether each of its frames is of a file that has lost an earlier one, which none may follow.
func (it *item) followsFailure() bool {
	isWanted := func(each *item) bool { return each.frame.Live || each.serial <= each.output.firstLost() }
	return !slices.ContainsFunc(it.frames(), isWanted)
}

// arrivedBefore reports whether it is a camera's frame from before a time in Unix nanoseconds.
func (it *item) arrivedBefore(limit int64) bool {
	return it.frame.Live && it.frame.readyAt().UnixNano() < limit
}

func (it *item) end(err error) {
	if it.output != nil {
		it.output.judge(it, err)
	}
	for _, each := range it.frames() { // a batch's frames hear of it only when the next batch may have been sent
		each.output.cut(each, err)
	}
	it.err = cmp.Or(it.err, err)
}

// await is the work of a node that takes an item back from a model or a batch.
func (it *item) await() error {
	if it.outcome == nil {
		return nil
	}
	err := <-it.outcome
	it.outcome = nil
	return err
}

// time is for a link that works on the frame.
func (it *item) time(link string, start time.Time) { it.timeIn(meter.CPU, link, start) }

func (it *item) timeIn(part meter.Culprit, link string, start time.Time) {
	for _, each := range it.frames() {
		each.output.Meter.Time(link, part, start)
	}
}

func (it *item) block(reason meter.Reason) {
	for _, each := range it.frames() {
		each.output.Meter.Block(reason)
	}
}

func (it *item) metadata(run string, seq uint64) tensor.Metadata {
	return tensor.Metadata{Seq: seq, Run: run, Layout: it.Image.Layout(), Color: it.plan.Color, Samples: it.Samples}
}

// seal returns the message of an item's image.
func (c *chain) seal(it *item, seq uint64) (wire.Message, error) {
	message, err := it.buffer.Seal(it.metadata(c.run, seq), it.Image.DType, it.Image.Shape(len(it.Samples)))
	message.Lease = c.lease.Load()
	it.replaceSnapshot(seq)
	return message, err
}

func (it *item) releaseFrame() error {
	if it.Frame != nil {
		it.Frame.Release()
		it.Frame = nil
	}
	return nil
}

// free gives back all that it holds.
func (it *item) free() {
	_ = it.releaseFrame()
	if it.freeReply != nil {
		it.freeReply()
	}
	it.releaseBuffer()
	it.endReuse()
	it.clip.release()
}

func (it *item) releaseBuffer() {
	if it.buffer != nil {
		it.buffer.Release()
		it.buffer = nil
	}
}
