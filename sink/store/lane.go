package store

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/wire"
)

const maxPartBytes = 512 << 10

// lane has the messages of one stream. They are written one at a time, so that a retry cannot change their order.
type lane struct {
	queue []*entry
	last  map[string]wire.Mark // written on each subject in this run
	// overflow has each subject's newest result that found no room. If it is its run's last, it is stored all the same,
	// since a durable sees a gap only before a later result.
	overflow map[string]*entry
}

// entry is a message that waits. It may be saved while it is being written, so only its parts change.
type entry struct {
	subject string // with no prefix
	header  nats.Header
	body    []byte
	mark    *wire.Mark // of a result
	endsRun bool
	outcome chan error // if somebody waits for it

	isLeftover bool // of an earlier daemon

	id       string
	partSize int
	parts    []uint64 // that have been written
}

func (e *entry) cost() int { return len(e.body) + entryOverhead }

func resultEntry(subject string, m wire.Message) *entry {
	mark := &wire.Mark{Run: m.Run, Seq: m.Seq, Lease: m.Lease}
	return &entry{subject: subject, header: m.Header(), body: m.Body.Data, mark: mark}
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
	if e.mark == nil && !e.isLeftover {
		w.noteStarted(stream)
	}
	if e.outcome != nil {
		e.outcome <- err
	}
	if len(l.queue) > 0 {
		return l.queue[0]
	}
	if len(l.last)+len(l.overflow) == 0 {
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
	message := &nats.Msg{Subject: w.names.Result(e.subject), Header: maps.Clone(e.header), Data: e.body}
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
		mark := *e.mark
		mark.Position = position
		l.last[e.subject] = mark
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
