package chain

import (
	"fmt"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// maxTurnHold is how long a batch that is filling may keep a worker waiting.
const maxTurnHold = 100 * time.Millisecond

// batch joins its members' frames into one item, which goes through a chain of its own.
// It gives each frame its rows first, so that the image is made where it is sent from.
type batch struct {
	*settings.Batch
	chain
	members
	complete chan struct{} // closed once an export has all the batches that it wants
	count    uint64
	left     *applicant // did not fit into the last batch
	// These are of the last batch.
	hasCamera, fillsSlowly bool
}

// gather returns the next batch, or nil once every member has left. It begins one only when that can be sent at once.
func (b *batch) gather() *item {
	if b.isComplete() {
		return nil
	}
	b.slots <- struct{}{}
	first := b.left
	b.left = nil
	if first == nil {
		first = b.next(nil)
	}
	if first == nil {
		return nil
	}
	it := &item{}
	it.users.Store(1)
	// Cameras' frames are chosen once a worker is about to be free, unless it would have to wait for them.
	if b.model != nil && (first.isLive || b.hasCamera) && !b.fillsSlowly {
		it.turn = b.model.Reserve(b.lastChance)
		defer time.AfterFunc(maxTurnHold, it.turn.Release).Stop()
	}
	start := time.Now()
	b.fill(it, first)
	if len(it.parts) == 0 {
		return it
	}
	b.hasCamera = slices.ContainsFunc(it.parts, (*item).isLive)
	b.fillsSlowly = time.Since(start) > maxTurnHold
	b.count++
	if b.count == b.Limit && b.Pipeline.EndsInImage() {
		close(b.complete)
		if b.left != nil {
			b.left.refuse(meter.Limit)
		}
	}
	return it
}

func (b *batch) fill(it *item, first *applicant) {
	var deadline <-chan time.Time
	if !b.Export {
		deadline = time.After(b.Wait)
	}
	like := first.take()
	err := like.err
	if err == nil {
		err = b.open(it, like)
	}
	if err != nil {
		first.refuse(err)
		return
	}
	rows, before := len(like.Samples), takeContents(it.buffer)
	for next := first; next != nil; next = b.next(deadline) {
		part := next.take()
		if part.err != nil {
			next.refuse(part.err)
			continue
		}
		if part.Image != it.Image || len(it.Samples)+len(part.Samples) > b.Size {
			b.left = next
			return
		}
		it.place(part, before)
		close(next.answered)
		if len(it.Samples)+rows > b.Size {
			return
		}
	}
}

// open makes an item an empty batch, for frames like one.
func (b *batch) open(it, like *item) error {
	if err := b.Holds(len(like.Samples)); err != nil {
		return err
	}
	if b.Size*like.Image.Bytes() > stages.MaxTensorBytes {
		return fmt.Errorf("the batch %s would be %s, over the limit of %d bytes; lower its size",
			b.Name, like.Image.Describe(b.Size), stages.MaxTensorBytes)
	}
	it.plan, it.Image, it.Samples = like.plan, like.Image, nil
	return b.lend(it, like, b.Size)
}

func (it *item) place(part *item, before contents) {
	start := len(it.Samples) * it.Image.Bytes()
	part.buffer = it.buffer.Part(start, len(part.Samples)*it.Image.Bytes())
	part.isPadded = before.pads(start, part.plan)
	part.batch, part.queued = it, time.Now()
	part.joined, part.outcome = make(chan bool, 1), make(chan error, 1)
	it.users.Add(1)
	it.parts = append(it.parts, part)
	it.Samples = append(it.Samples, part.Samples...)
}

// join is the work of the member's node that hands a frame's rows to its batch.
func (it *item) join() error {
	if it.batch != nil {
		it.joined <- it.err == nil && !it.followsFailure()
	}
	return nil
}

// assemble waits until the rows of a batch have been made. It goes on without any that have failed.
func (b *batch) assemble(it *item) error {
	hasShed := it.shed(meter.Failed, func(part *item) bool { return !<-part.joined })
	var made contents
	for _, part := range it.parts {
		part.timeIn(meter.Queue, "batch", part.queued)
		made = append(made, part.plan)
	}
	switch {
	case len(it.parts) == 0:
		return meter.Failed
	case hasShed:
		return b.repack(it)
	}
	if it.Image.Frames == 0 { // a clip has its padding in other places
		it.buffer.SwapNote(made)
	}
	return b.pad(it)
}

// shed sends some frames of a batch back to their own chains, and reports whether there were any.
func (it *item) shed(outcome error, which func(part *item) bool) bool {
	before := len(it.parts)
	it.parts = slices.DeleteFunc(it.parts, func(part *item) bool {
		leaves := which(part)
		if leaves {
			part.outcome <- outcome
		}
		return leaves
	})
	return len(it.parts) < before
}

// repack copies the parts of a batch into a new buffer.
func (b *batch) repack(it *item) error {
	it.buffer.Release()
	if err := b.open(it, it.parts[0]); err != nil {
		return err
	}
	it.buffer.SwapNote(nil)
	for _, part := range it.parts {
		if err := b.copy(part, plan.Move{To: it.unfilled(), From: part.buffer.Data()}); err != nil {
			return err
		}
		it.Samples = append(it.Samples, part.Samples...)
	}
	return b.pad(it)
}

// unfilled returns the rows of a batch that have no sample yet.
func (it *item) unfilled() []byte { return it.buffer.Data()[len(it.Samples)*it.Image.Bytes():] }

func (b *batch) pad(it *item) error {
	if !b.Pad {
		return nil
	}
	zeros := plan.Move{To: it.unfilled()}
	padding := []tensor.Sample{{Index: -1, Padding: true}}
	it.Samples = append(it.Samples, slices.Repeat(padding, b.Size-len(it.Samples))...)
	return b.copy(it.parts[0], zeros)
}

// part ends a batch. Each of its frames goes on in its own chain, or ends there as the batch has.
func (b *batch) part(it *item) {
	it.shed(it.err, func(*item) bool { return true })
	b.release(it)
}

// release frees a batch with its last user, since its frames read their rows of its reply.
func (b *batch) release(it *item) {
	if it.users.Add(-1) == 0 {
		it.free()
		<-b.slots
	}
}

func (b *batch) isComplete() bool {
	select {
	case <-b.complete:
		return true
	default:
		return false
	}
}
