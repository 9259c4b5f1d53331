package store

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	// maxWaitingBytes bounds the cameras' results that wait. Events have an eighth more, so that results leave them room.
	maxWaitingBytes = 64 << 20
	unlimited       = 1 << 62
	entryOverhead   = 1024
)

var errQueueFull = fmt.Errorf("%d MiB of them are waiting already", maxWaitingBytes>>20)

// Offer queues a camera's result, whose body must stay as it is. It never waits, and counts what it has to drop.
func (w *Writer) Offer(stream, subject string, m wire.Message) {
	_ = w.add(stream, resultEntry(subject, m), maxWaitingBytes)
}

// Write returns once the store has a file's result, or can never take it. If ctx ends first, the result stays queued.
func (w *Writer) Write(ctx context.Context, stream, subject string, m wire.Message) error {
	e := resultEntry(subject, m)
	e.outcome = make(chan error, 1)
	if err := w.add(stream, e, unlimited); err != nil { // each output of a file has only one waiting
		return err
	}
	select {
	case err := <-e.outcome:
		return err
	case <-ctx.Done():
		return wire.ErrUnavailable
	}
}

// Announce queues an event behind its stream's results.
func (w *Writer) Announce(stream string, event []byte, endsRun bool) {
	if w != nil {
		e := &entry{subject: "events." + stream, header: nats.Header{}, body: event, endsRun: endsRun}
		_ = w.add(stream, e, maxWaitingBytes+maxWaitingBytes/8)
	}
}

func (w *Writer) add(stream string, e *entry, limit int) (err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	isFull := w.bytes >= limit
	switch {
	case int64(len(e.body)) > w.settings.bytes()/2:
		err = fmt.Errorf("a result of %d bytes is over half of the store; raise nats.store.gib", len(e.body))
	case isFull && e.mark == nil:
		err = errQueueFull
	case w.ctx.Err() != nil:
		err = errNotOpen
	}
	if err != nil {
		w.drop(e, err)
		return err
	}
	if !e.isLeftover {
		w.count++
		e.id = fmt.Sprint(w.id, ".", w.count)
	}
	l := w.lanes[stream]
	if l == nil {
		l = &lane{last: map[string]wire.Mark{}, overflow: map[string]*entry{}}
		w.lanes[stream] = l
	}
	if before := l.overflow[e.subject]; before != nil {
		delete(l.overflow, e.subject)
		w.drop(before, errQueueFull)
	}
	if isFull {
		l.overflow[e.subject] = e
		return nil
	}
	if e.endsRun {
		w.push(stream, l, l.takeOverflow()...)
	}
	w.push(stream, l, e)
	return nil
}

// push needs the mutex, as takeOverflow and drop do.
func (w *Writer) push(stream string, l *lane, entries ...*entry) {
	for _, e := range entries {
		w.bytes += e.cost()
		w.status.Waiting++
		l.queue = append(l.queue, e)
		if len(l.queue) == 1 {
			w.working.Go(func() { w.run(stream, l, e) })
		}
	}
}

func (l *lane) takeOverflow() []*entry {
	defer clear(l.overflow)
	return slices.Collect(maps.Values(l.overflow))
}

func (w *Writer) drop(e *entry, cause error) {
	w.status.Dropped++
	w.dropLog.Do(func() {
		slog.Error("results are being left out of the store",
			"subject", e.subject, "cause", cause, "dropped_so_far", w.status.Dropped)
	})
}
