package client

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/wire"
)

// receiver sorts what arrives for a subscription into its backlog, and counts what is missing.
type receiver struct {
	conn     *nats.Conn
	rings    wire.Rings
	life     context.Context // ends with the subscription
	isNewest bool
	seesAll  bool // the gaps of a queue group's member are the others' messages
	// order is held while a body is fetched, since several NATS subscriptions bring one file's messages.
	// It is taken before the mutex.
	order sync.Mutex

	mutex      sync.Mutex
	skipped    uint64
	waiters    int  // calls of Next that have nothing to return yet
	isFetching bool // a message is on its way into the backlog
	histories  histories
	backlog    backlog
	flows      flows
	warnings   rate.Sometimes
}

func newReceiver(life context.Context, conn *nats.Conn, o options) *receiver {
	r := &receiver{conn: conn, life: life, isNewest: o.isNewest, seesAll: o.queue == "", histories: histories{}}
	r.backlog = backlog{onReplaced: func() { r.skipped++ }, onLost: r.drop, newest: map[slot]*entry{}}
	r.flows = flows{conn: conn, reader: rand.Text(), queue: o.queue, inbox: conn.NewInbox(), known: map[string]*flow{}}
	r.flows.beaten, r.flows.reported = time.Now(), time.Now()
	r.warnings.Interval = time.Minute
	return r
}

// lose skips messages that the reader should have had.
func (r *receiver) lose(count uint64, subject, cause string) {
	r.skipped += count
	if count > 0 {
		r.warnings.Do(func() {
			slog.Warn("streamd's results are being lost", "subject", subject, "count", count, "cause", cause)
		})
	}
}

func (r *receiver) drop(e *entry) {
	e.release()
	if e.flow != nil {
		e.flow.waiting--
	}
	r.lose(1, e.Subject, "the reader is too far behind")
}

// inOrder runs work that may call secure.
func (r *receiver) inOrder(work func()) {
	r.order.Lock()
	defer r.order.Unlock()
	r.locked(work)
}

func (r *receiver) locked(work func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	work()
}

func (r *receiver) receive(message *nats.Msg, kind string) {
	isKept := kind == "detections" || kind == "events" || message.Header.Get(wire.HeaderFlow) != ""
	if isKept && !r.isNewest {
		r.inOrder(func() { r.keep(message, kind) })
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.admit(message, false) {
		// A file's first two frames can come together, and a reader that waits for them is not slow.
		r.backlog.replace(newEntry(message), r.waiters > 0 && message.Header.Get(wire.HeaderSeq) == "0")
	}
}

// admit counts the gap before a message, and reports whether it is to be delivered.
func (r *receiver) admit(message *nats.Msg, isKept bool) bool {
	heard := r.histories.of(message.Subject)
	var missing uint64
	if seq, hasSeq := number(message, wire.HeaderSeq); hasSeq && r.seesAll {
		at := heard.position(message.Header.Get(wire.HeaderRun), seq)
		if at.run != "" && seq+1 == at.next { // a file sends a message again whose receipt was lost
			return false
		}
		missing = at.advance(seq)
	}
	if isKept {
		r.lose(missing, message.Subject, "they never arrived")
	} else {
		r.skipped += missing
	}
	if heard.isSuperseded(message) {
		r.skipped++
		return false
	}
	return true
}

func (r *receiver) keep(message *nats.Msg, kind string) {
	if r.life.Err() != nil {
		return
	}
	if f, seq := r.join(message, message.Subject); f != nil {
		r.receiveOfFile(message, seq, f)
		return
	}
	if !r.admit(message, true) {
		return
	}
	switch e := r.secure(message); {
	case e == nil:
		r.lose(1, message.Subject, "their bodies had expired")
	case kind == "events":
		r.backlog.append(events, e)
	default:
		r.backlog.append(results, e)
	}
}

// secure gets a body that would expire while it waits, and lets go of the mutex meanwhile. It returns nil if the body
// has expired already.
func (r *receiver) secure(message *nats.Msg) *entry {
	e := newEntry(message)
	if message.Header.Get(wire.HeaderBody) == "" {
		return e
	}
	r.isFetching = true
	r.mutex.Unlock()
	e.read, e.err = read(r.life, r.conn, &r.rings, message)
	r.mutex.Lock()
	r.isFetching = false
	if errors.Is(e.err, wire.ErrExpired) || errors.Is(e.err, context.Canceled) {
		return nil
	}
	if e.read != nil {
		for _, each := range e.read.Tensors {
			e.size += len(each.Data)
		}
	}
	return e
}

// join returns the flow that a message or a call names, if it does, and its seq.
func (r *receiver) join(message *nats.Msg, subject string) (*flow, uint64) {
	address := message.Header.Get(wire.HeaderFlow)
	seq, hasSeq := number(message, wire.HeaderSeq)
	if address == "" || !hasSeq || r.life.Err() != nil {
		return nil, 0
	}
	at := &position{}
	if r.seesAll {
		at = r.histories.of(subject).position(message.Header.Get(wire.HeaderRun), seq)
	}
	return r.flows.join(address, subject, at), seq
}

// receiveOfFile asks for a message that is missing or has expired, and those after it, since the daemon still has them.
func (r *receiver) receiveOfFile(message *nats.Msg, seq uint64, f *flow) {
	f.received, f.heard = time.Now(), time.Now()
	f.seen = max(f.seen, seq+1)
	if r.seesAll && seq < f.next {
		return
	}
	followsGap := r.seesAll && seq > f.next
	var e *entry
	if !followsGap || !f.mayAsk() {
		e = r.secure(message)
	}
	switch {
	case e != nil || !f.mayAsk():
		r.keepOfFile(message, seq, f, e)
		r.flows.tell(f)
	case r.seesAll && !f.isRepairing:
		f.isRepairing = true
		r.flows.ask(f)
	}
}

// keepOfFile takes a nil entry for a body that has expired.
func (r *receiver) keepOfFile(message *nats.Msg, seq uint64, f *flow, e *entry) {
	isWanted := r.admit(message, true)
	f.next = seq + 1
	switch {
	case isWanted && e != nil:
		e.flow, f.expired = f, 0
		f.waiting++
		r.backlog.append(files, e)
		r.flows.sizeWindow(f, e)
	case isWanted:
		r.lose(1, f.subject, "their bodies had expired")
	case e != nil:
		e.release()
	}
}

func (r *receiver) receiveCall(call *nats.Msg) {
	subject := strings.TrimPrefix(call.Subject, wire.ReadersPrefix)
	if r.isNewest {
		r.flows.decline(call.Header.Get(wire.HeaderFlow), subject)
	} else {
		r.join(call, subject)
	}
}

func (r *receiver) receiveAnswer(answer *nats.Msg) {
	f := r.flows.known[answer.Header.Get(wire.HeaderFlow)]
	if f == nil {
		return
	}
	hasEnded := wire.Refusal(answer) != nil
	f.isAnswered = true
	if !hasEnded {
		f.heard = time.Now()
	}
	if seq, hasSeq := number(answer, wire.HeaderSeq); hasSeq {
		r.receiveAgain(answer, seq, f)
	} else if f.isRepairing {
		r.endRepair(answer, f)
	}
	if hasEnded && !f.wasAway { // or else its event may be missing, which the heartbeat finds out
		delete(r.flows.known, f.address)
	}
}

func (r *receiver) receiveAgain(message *nats.Msg, seq uint64, f *flow) {
	// An answer can overtake messages that have arrived, and must not make a gap of them.
	if r.seesAll && seq > max(f.seen, f.next) && !f.isIdle() {
		return
	}
	if !r.seesAll || seq >= f.next {
		f.isRepairing = true
		message.Subject = f.subject
		e := r.secure(message)
		if e == nil && f.expired < maxExpired { // the daemon still has it, and the next heartbeat asks again
			f.expired++
			return
		}
		r.keepOfFile(message, seq, f, e)
	}
	if f.isRepairing {
		r.flows.ask(f)
	}
}

// endRepair gives up what the daemon had sent when it answered that it has nothing more.
func (r *receiver) endRepair(answer *nats.Msg, f *flow) {
	gone := f.seen
	if sent, isPlaying := number(answer, wire.HeaderSent); isPlaying {
		gone = min(sent, gone)
	}
	if r.seesAll && gone > f.next {
		r.lose(gone-f.next, f.subject, "the file did not wait")
		f.next = gone
	}
	f.isRepairing = r.seesAll && f.next < f.seen
	r.flows.tell(f)
}
