package dataset

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
)

// task is the picks of one video that a worker makes from one decoding. They may be in several batches.
type task struct {
	claims       []claim
	maxIdleFiles int
}

// claim is a task's picks in one batch.
type claim struct {
	*batch
	places []int
	cause  error // of its failure
}

func (l *Loader) work() {
	w := l.newWorker()
	defer w.close()
	for t := l.nextTask(); t != nil; t = l.nextTask() {
		l.run(w, t)
		for _, c := range t.claims {
			l.finish(c)
		}
	}
}

// run makes the picks one by one if they fail together, so that damage fails only the samples that it reaches.
func (l *Loader) run(w *worker, t *task) {
	var slots []slot
	for i := range t.claims {
		c := &t.claims[i]
		c.lending.Do(func() { c.lendErr = l.lend(c.batch, t.maxIdleFiles) })
		if c.lendErr != nil {
			c.cause = deviceError(c.lendErr)
			continue
		}
		for _, place := range c.places {
			slots = append(slots, c.slot(place))
		}
	}
	var shared error
	if len(slots) > 1 {
		ctx, stop := t.context(l.ctx)
		shared = w.makeSamples(ctx, slots...)
		stop()
		if shared == nil {
			return
		}
	}
	for i := range t.claims {
		c := &t.claims[i]
		if errors.Is(shared, ErrDevice) {
			c.cause = shared
		}
		for k := 0; k < len(c.places) && c.cause == nil; k++ {
			c.cause = w.makeOrSkip(c.ctx, c.slot(c.places[k]))
		}
	}
}

// context ends when none of the task's batches is wanted any more.
func (t *task) context(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	var ended atomic.Int64
	var stops []func() bool
	for _, c := range t.claims {
		stops = append(stops, context.AfterFunc(c.ctx, func() {
			if int(ended.Add(1)) == len(t.claims) {
				cancel()
			}
		}))
	}
	return ctx, func() {
		cancel()
		for _, stop := range stops {
			stop()
		}
	}
}

// finish ends a worker's part in a batch. The last worker seals the message, and the first failure is the batch's.
func (l *Loader) finish(c claim) {
	err := c.cause
	if errors.Is(err, plan.ErrDeviceLost) {
		l.end(err)
	}
	var message wire.Message
	isLast := err == nil && l.countMade(c)
	if isLast {
		message, err = l.seal(c.batch)
	}
	l.locked(func() {
		if (isLast || err != nil) && !c.isDone {
			c.isDone = true
			c.message, c.err = message, err
			c.cancel()
		}
		l.release(c.batch)
	})
}

// countMade counts a claim's picks as finished, and reports whether they were its batch's last.
func (l *Loader) countMade(c claim) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	c.made += len(c.places)
	return c.made == len(c.picks)
}
