package client

import (
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	// lead is how long before it is free a worker asks for more, which is time to make a tensor and send it.
	lead       = 30 * time.Millisecond
	maxDaemons = 256
)

// readiness tells daemons, one after the other, when a worker is about to be free.
// A daemon is known by its wire.ReadySubject. A request that came through the queue group has none.
type readiness struct {
	conn    *nats.Conn
	subject string // on which this worker alone listens

	mutex   sync.Mutex
	held    []string        // the daemon of each request that has not been answered
	waiting []string        // the daemons that have called or sent since they last heard
	maps    map[string]bool // the daemons whose shared memory it can read
	took    time.Duration
	started time.Time // zero while it is idle
	timer   *time.Timer
}

func newReadiness(conn *nats.Conn) *readiness {
	r := &readiness{conn: conn, subject: conn.NewInbox(), maps: map[string]bool{}}
	r.timer = time.AfterFunc(time.Hour, func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.offer()
	})
	return r
}

func (r *readiness) daemonOf(request *nats.Msg) string {
	if request.Subject != r.subject {
		return ""
	}
	return wire.ReadySubject(request.Reply)
}

func (r *readiness) enlist(daemon string) {
	if wire.IsInbox(daemon) && len(r.waiting) < maxDaemons && !slices.Contains(r.waiting, daemon) {
		r.waiting = append(r.waiting, daemon)
	}
}

func (r *readiness) called(call *nats.Msg) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.enlist(call.Reply)
	r.offer()
}

func (r *readiness) received(request *nats.Msg) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.held = append(r.held, r.daemonOf(request))
	r.enlist(r.daemonOf(request))
}

// noteMapping takes a request that names a ring, and whether that can be mapped.
func (r *readiness) noteMapping(request *nats.Msg, canMap bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.maps) > maxDaemons { // those that still live name a ring again
		clear(r.maps)
	}
	r.maps[r.daemonOf(request)] = canMap
}

func (r *readiness) begin() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.started = time.Now()
	if r.took > lead {
		r.timer.Reset(r.took - lead)
	}
}

// end is told whether the model has answered. A failure says nothing of how long the next request will take.
func (r *readiness) end(answered bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if answered {
		took := time.Since(r.started)
		r.took = max(took, (r.took+took)/2) // one quick answer must not bring a crowd of requests
	}
	r.started = time.Time{}
}

func (r *readiness) forget(request *nats.Msg) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	i := slices.Index(r.held, r.daemonOf(request))
	r.held = slices.Delete(r.held, i, i+1)
	r.offer()
}

// room returns how many more requests could be begun within lead.
func (r *readiness) room() int {
	if r.took == 0 {
		return 1 - len(r.held)
	}
	queued, left := len(r.held), time.Duration(0)
	if !r.started.IsZero() {
		queued--
		left = r.took - time.Since(r.started)
	}
	if isHung := left < -r.took-lead; isHung || left > lead {
		return 0
	}
	return min(int((lead-max(left, 0))/r.took)+1, wire.MaxRoom) - queued
}

func (r *readiness) offer() {
	room := r.room()
	if room <= 0 || len(r.waiting) == 0 {
		return
	}
	daemon, ready := r.waiting[0], wire.Ready{Worker: r.subject, Room: room}
	r.waiting = r.waiting[1:]
	ready.Maps = r.maps[daemon]
	for _, sender := range r.held {
		if sender == daemon {
			ready.Held++
		}
	}
	_ = r.conn.PublishMsg(ready.Msg(daemon)) // a daemon that hears nothing calls again
	if len(r.waiting) > 0 && r.started.IsZero() {
		r.timer.Reset(lead) // in case that one has nothing to send
	}
}

func (r *readiness) close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.waiting = nil
	r.timer.Stop()
}
