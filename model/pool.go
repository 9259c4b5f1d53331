package model

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

const maxWorkers = 4096

// pool is the workers on one subject, and the requests that they have.
// Replies and words of readiness come through one subscription, which keeps them in order.
type pool struct {
	link    Link
	conn    *nats.Conn
	store   *wire.Store
	subject string
	inbox   string // ends in a dot
	answers atomic.Uint64

	mutex    sync.Mutex
	workers  map[string]*worker // by subject
	waiting  []*turn
	requests map[string]*request // by reply subject
	serial   uint64
	// hasPlain says that a member of the queue group which does not ask for work has answered of late.
	hasPlain       bool
	active         time.Time // a worker last asked for work, or was given some
	called, probed time.Time
	copies         int // large requests in a row that could have gone by shared memory
	roll           roll
}

// worker is one that asks for work.
type worker struct {
	subject  string
	room     int // for more turns
	underWay int // turns and requests that it has not answered
	used     time.Time
	maps     bool // it can read our shared memory
}

type request struct {
	to     *worker // nil for the queue group
	reply  string
	answer chan *nats.Msg
	drop   func() // ends the keeping of its body
	copied int    // the bytes of its body, if that could have gone by shared memory
}

func newPool(link Link, subject string) *pool {
	p := &pool{link: link, subject: subject, inbox: nats.NewInbox() + "."}
	p.conn, p.store = link.Wire()
	p.workers = map[string]*worker{}
	p.requests = map[string]*request{}
	p.roll.heard = map[string]time.Time{}
	_, _ = p.conn.Subscribe(p.inbox+"*", p.receive) // it fails only on a closed connection, and then so does each request
	return p
}

func isNoResponders(message *nats.Msg) bool {
	return len(message.Data) == 0 && message.Header.Get("Status") == "503"
}

func (p *pool) receive(message *nats.Msg) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if r := p.requests[message.Subject]; r != nil {
		end := answered
		if isNoResponders(message) {
			end = nobodyListens
		}
		p.finish(r, end)
		r.answer <- message
		return
	}
	if message.Subject != wire.ReadySubject(p.inbox) {
		return // its request has timed out
	}
	if isNoResponders(message) {
		clear(p.roll.heard)
		p.nobodyAsks()
	} else if ready, ok := wire.ParseReady(message); ok {
		p.noteReady(ready)
	}
}

func (p *pool) noteReady(ready wire.Ready) {
	w := p.workers[ready.Worker]
	if w == nil && len(p.workers) == maxWorkers {
		return
	}
	if w == nil {
		w = &worker{subject: ready.Worker}
		p.workers[w.subject] = w
	}
	onTheirWay := max(w.underWay-ready.Held, 0)
	w.room = max(ready.Room-onTheirWay, 0)
	w.maps = ready.Maps
	p.active = time.Now()
	p.roll.hear(w.subject, p.active)
	p.dispatch()
}

// finish ends a request. A worker that has not answered gets nothing more until it asks again.
func (p *pool) finish(r *request, end outcome) {
	delete(p.requests, r.reply)
	p.roll.note(r.to, end)
	if end == answered {
		p.adviseSharing(r)
	}
	if r.to == nil {
		p.hasPlain = end == answered
		p.dispatch()
		return
	}
	r.to.underWay--
	if end != answered {
		r.to.room = 0
	}
	if r.to.underWay == 0 && r.to.room == 0 {
		delete(p.workers, r.to.subject)
	}
}

// abandon ends a request, unless its answer has done that.
func (p *pool) abandon(r *request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.requests[r.reply] != nil {
		p.finish(r, unanswered)
	}
}

func (p *pool) send(to *worker, message wire.Message, timeout time.Duration) (*request, error) {
	r := &request{to: to, answer: make(chan *nats.Msg, 1)}
	header := message.Header()
	p.mutex.Lock()
	body := r.offer(header, message.Body)
	p.serial++
	r.reply = p.inbox + strconv.FormatUint(p.serial, 10)
	p.requests[r.reply] = r
	p.mutex.Unlock()

	out := &nats.Msg{Subject: p.subject, Reply: r.reply, Header: header}
	if to != nil {
		out.Subject = to.subject
	}
	out.Header.Set(wire.HeaderTimeout, strconv.FormatInt(timeout.Milliseconds(), 10))
	r.drop = p.store.Attach(out, body, wire.Request)
	if err := p.conn.PublishMsg(out); err != nil {
		r.drop()
		p.abandon(r)
		return nil, fmt.Errorf("%w: %w", wire.ErrUnavailable, err)
	}
	return r, nil
}

func (p *pool) await(ctx context.Context, r *request) (*nats.Msg, error) {
	defer r.drop()
	select {
	case answer := <-r.answer:
		if isNoResponders(answer) {
			return nil, nats.ErrNoResponders
		}
		return answer, nil
	case <-ctx.Done():
		p.abandon(r)
		return nil, ctx.Err()
	}
}
