package dataset

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// batch is one that is being made, or has been.
type batch struct {
	order   Order
	picks   []pick
	samples []sample
	ctx     context.Context
	cancel  func()

	lending sync.Once
	buffer  *sink.Buffer
	lendErr error

	// These belong to the loader's mutex.
	users         int // its reader's queue, workers, and whoever has its message
	claimed, made int // of the picks
	isDone        bool
	message       wire.Message
	err           error
}

// task is the picks of a batch that one worker makes.
type task struct {
	*batch
	from, to     int
	maxIdleFiles int
}

func (d *Dataset) sampleBytes() int { return d.maxShape.bytes() }

func (d *Dataset) batchBytes(o Order) int { return o.BatchSize * d.sampleBytes() }

// claim returns the next picks for one worker: one, or all that follow each other in a video.
func (d *Dataset) claim(b *batch) *task {
	t := &task{batch: b, from: b.claimed, to: b.claimed + 1}
	it, _ := d.find(b.picks[t.from].sample)
	for d.inOrder() && t.to < len(b.picks) && b.picks[t.to].sample < it.end && !b.picks[t.to].padding {
		t.to++
	}
	b.claimed = t.to
	return t
}

func (l *Loader) work() {
	w := l.newWorker()
	defer w.close()
	for t := l.nextTask(); t != nil; t = l.nextTask() {
		err := l.run(w, t)
		if errors.Is(err, plan.ErrDeviceLost) {
			l.end(err)
		}
		var message wire.Message
		isLast := err == nil && l.countMade(t)
		if isLast {
			message, err = l.seal(t.batch)
		}
		l.leave(t.batch, isLast, message, err)
	}
}

func (l *Loader) run(w *worker, t *task) (err error) {
	t.lending.Do(func() {
		rows := l.maxShape.rows
		extent := sink.ExtentOf(t.order.BatchSize*rows, l.sampleBytes()/rows, []tensor.Sample{l.typical})
		t.buffer, t.lendErr = l.pool.LendFile(extent, t.maxIdleFiles)
	})
	if t.lendErr != nil {
		return fmt.Errorf("%w: %w", ErrDevice, t.lendErr)
	}
	for i := t.from; i < t.to && err == nil; i++ {
		t.samples[i], err = w.makeOrSkip(t.ctx, t.order, t.picks[i], t.buffer.Data()[i*l.sampleBytes():])
	}
	return err
}

func (l *Loader) seal(b *batch) (wire.Message, error) {
	first := b.samples[0]
	meta := tensor.Metadata{Seq: uint64(b.order.Batch), Layout: first.image.Layout(), Color: first.color}
	for _, s := range b.samples {
		meta.Samples = append(meta.Samples, s.rows...)
	}
	message, err := b.buffer.Seal(meta, first.image.DType, first.image.Shape(len(meta.Samples)))
	message.Body.Hold = func(func()) func() { return l.hold(b) }
	return message, err
}
