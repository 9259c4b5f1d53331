package store

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/wire"
)

const (
	// maxWaitingBytes bounds the cameras' results that wait. Events have an eighth more, so that results leave them room.
	maxWaitingBytes = 64 << 20
	entryOverhead   = 1024
	maxPartBytes    = 512 << 10
)

var errQueueFull = fmt.Errorf("%d MiB of them are waiting already", maxWaitingBytes>>20)

// lane has the messages of one stream. They are written one at a time, so that a retry cannot change their order.
type lane struct {
	queue []*entry
	last  map[string]wire.Mark // written on each subject in this run
}

type entry struct {
	subject string // with no prefix
	header  nats.Header
	body    []byte
	mark    *wire.Mark // of a result
	endsRun bool
	outcome chan error // if somebody waits for it

	id       string
	partSize int
	parts    []uint64 // that have been written
}

func (e *entry) cost() int { return len(e.body) + entryOverhead }

func resultEntry(subject string, m wire.Message) *entry {
	mark := &wire.Mark{Run: m.Run, Seq: m.Seq, Lease: m.Lease}
	return &entry{subject: subject, header: m.Header(), body: m.Body.Data, mark: mark}
}

// Offer queues a camera's result, whose body must stay as it is. It never waits, and counts what it has to drop.
func (w *Writer) Offer(stream, subject string, m wire.Message) {
	_ = w.add(stream, resultEntry(subject, m), maxWaitingBytes)
}

// Write returns once the store has a file's result, or can never take it. If ctx ends first, the result stays queued.
func (w *Writer) Write(ctx context.Context, stream, subject string, m wire.Message) error {
	e := resultEntry(subject, m)
	e.outcome = make(chan error, 1)
	const unlimited = 1 << 62 // each output of a file has only one waiting
	if err := w.add(stream, e, unlimited); err != nil {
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
	switch {
	case int64(len(e.body)) > w.settings.bytes()/2:
		err = fmt.Errorf("a result of %d bytes is over half of the store; raise nats.store.gib", len(e.body))
	case w.bytes >= limit:
		err = errQueueFull
	case w.ctx.Err() != nil:
		err = errNotOpen
	}
	if err != nil {
		w.drop(e, err)
		return err
	}
	w.count++
	e.id = fmt.Sprint(w.id, ".", w.count)
	w.bytes += e.cost()
	w.status.Waiting++
	l := w.lanes[stream]
	if l == nil {
		l = &lane{last: map[string]wire.Mark{}}
		w.lanes[stream] = l
	}
	l.queue = append(l.queue, e)
	if len(l.queue) == 1 {
		w.working.Go(func() { w.run(stream, l, e) })
	}
	return nil
}

// drop needs the mutex.
func (w *Writer) drop(e *entry, cause error) {
	w.status.Dropped++
	w.dropLog.Do(func() {
		slog.Error("results are being left out of the store",
			"subject", e.subject, "cause", cause, "dropped_so_far", w.status.Dropped)
	})
}

// run writes a lane's messages until it is empty.
func (w *Writer) run(stream string, l *lane, e *entry) {
	for e != nil {
		err := w.write(l, e)
		for err != nil && !isTooLarge(err) {
			grace.Sleep(w.ctx, retryInterval)
			if w.ctx.Err() != nil {
				return
			}
			err = w.write(l, e)
		}
		if err == nil {
			w.setProblem(nil)
		} else {
			err = fmt.Errorf("the store's server refuses a result of %d bytes: %w", len(e.body), err)
		}
		e = w.finish(stream, l, err)
	}
}

// finish takes a lane's first entry away, and returns the next.
func (w *Writer) finish(stream string, l *lane, err error) (next *entry) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	e := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	w.bytes -= e.cost()
	w.status.Waiting--
	if err == nil {
		w.status.Written++
	} else {
		w.drop(e, err)
	}
	if e.mark == nil {
		w.noteStarted(stream)
	}
	if e.outcome != nil {
		e.outcome <- err
	}
	if len(l.queue) > 0 {
		return l.queue[0]
	}
	if len(l.last) == 0 {
		delete(w.lanes, stream)
	}
	return nil
}

func (w *Writer) write(l *lane, e *entry) error {
	if e.endsRun {
		if err := w.markEnds(l); err != nil {
			return err
		}
	}
	message := &nats.Msg{Subject: w.names.Result(e.subject), Header: e.header, Data: e.body}
	message.Header.Set(jetstream.MsgIDHeader, e.id)
	if err := w.writeParts(e); err != nil {
		return err
	}
	if e.parts != nil {
		message.Header.Set(wire.HeaderParts, fmt.Sprint(len(e.parts)))
		message.Data, _ = json.Marshal(e.parts) // integers always encode
	}
	position, err := w.publish(message)
	if err == nil && e.mark != nil {
		e.mark.Position = position
		l.last[e.subject] = *e.mark
	}
	return err
}

// writeParts writes a large body ahead of its message, or what is left of it after a failure.
func (w *Writer) writeParts(e *entry) error {
	if !w.isOpen() { // and the server's limit may be unknown
		return errNotOpen
	}
	if e.parts == nil {
		e.partSize = min(int(w.conn.MaxPayload()/2), maxPartBytes)
	}
	if len(e.body) <= e.partSize {
		return nil
	}
	for part := range slices.Chunk(e.body[min(len(e.parts)*e.partSize, len(e.body)):], e.partSize) {
		header := nats.Header{jetstream.MsgIDHeader: {fmt.Sprint(e.id, ".", e.partSize, ".", len(e.parts))}}
		position, err := w.publish(&nats.Msg{Subject: w.names.Parts(), Header: header, Data: part})
		if err != nil {
			return err
		}
		e.parts = append(e.parts, position)
	}
	return nil
}

// markEnds notes where a run has ended, so that a reader can count its last results after they have been removed.
func (w *Writer) markEnds(l *lane) error {
	for subject, mark := range l.last {
		text, _ := json.Marshal(mark) // strings and integers always encode
		if _, err := w.publish(&nats.Msg{Subject: w.names.Ended(subject), Data: text}); err != nil {
			return err
		}
		delete(l.last, subject)
	}
	return nil
}
