package dataset

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// batch is one that is being made, or has been.
type batch struct {
	order  Order
	picks  []pick
	cuts   []cut
	making context.Context
	cancel func()

	lending sync.Once
	buffer  *sink.Buffer
	lendErr error

	// These belong to the loader's mutex.
	users         int // its reader's queue, workers, and whoever has its message
	claimed, made int // of the picks
	isDone        bool
	message       sink.Message
	err           error
}

func (d *Dataset) sampleBytes() int { return d.room.bytes() * d.clip().Frames }

func (d *Dataset) batchBytes(o Order) int { return o.BatchSize * d.sampleBytes() }

// claim returns the next picks for one worker: one, or all that follow each other in a video.
func (d *Dataset) claim(b *batch) (from, to int) {
	from = b.claimed
	it, _ := d.find(b.picks[from].sample)
	for to = from + 1; d.inOrder() && to < len(b.picks) && b.picks[to].sample < it.end && !b.picks[to].padding; {
		to++
	}
	b.claimed = to
	return from, to
}

func (l *Loader) work() {
	c := l.newCutter()
	defer c.close()
	for {
		b, from, to, spare := l.next()
		if b == nil {
			return
		}
		b.lending.Do(func() {
			extent := sink.ExtentOf(b.order.BatchSize*l.room.rows, l.sampleBytes()/l.room.rows, []tensor.Sample{l.typical})
			if b.buffer, b.lendErr = l.pool.LendFile(extent, spare); b.lendErr != nil {
				b.lendErr = fmt.Errorf("%w: %w", ErrDevice, b.lendErr)
			}
		})
		err := b.lendErr
		for i := from; i < to && err == nil; i++ {
			b.cuts[i], err = c.cutOrSkip(b.making, b.order, b.picks[i], b.buffer.Data()[i*l.sampleBytes():])
		}
		if errors.Is(err, plan.ErrDeviceLost) {
			l.end(err)
		}
		var message sink.Message
		isLast := err == nil && l.note(b, to-from)
		if isLast {
			message, err = l.seal(b)
		}
		l.leave(b, isLast, message, err)
	}
}

func (l *Loader) seal(b *batch) (sink.Message, error) {
	first := b.cuts[0]
	extents, layout := first.batch(len(b.cuts), l.Clip)
	meta := tensor.Metadata{Seq: uint64(b.order.Batch), Layout: layout, Color: first.color}
	for _, c := range b.cuts {
		meta.Samples = append(meta.Samples, c.rows...)
	}
	message, err := b.buffer.Seal(meta, first.image.DType, extents)
	message.Body.Hold = func(func()) func() { return l.hold(b) }
	return message, err
}
