package wire

import (
	"container/list"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/shm"
)

// lifetime is how long a body waits to be fetched, if nothing ends that sooner.
const lifetime = 5 * time.Second

// Retention says what ends the keeping of a body.
type Retention int

// The kinds of Retention.
const (
	Published Retention = iota // its lifetime, or the budget
	Answer                     // as Published, or its last byte being fetched
	Request                    // only its sender
	Leased                     // a message to its subject that wants no reply, or a lifetime with no fetch
)

// Body is something to send.
type Body struct {
	Data []byte
	// Place is set if Data lies in shared memory, where it costs nothing of the budget.
	Place *shm.Place
	// Device is set if Data is only the header, which then has a Place.
	Device *DeviceData
	// Refer sends a reference even if the body would fit.
	Refer bool
	// Hold, if set, keeps Data as it is until release is called. Calling drop asks for that early.
	Hold func(drop func()) (release func())
	// IsNeeded, if set, reports whether a reader has yet to fetch it. The budget does not end it then.
	IsNeeded func() bool
	// Ring, if set, hears of a published body's subscribers, and of each fetch, even one that comes too late.
	Ring Ring
}

// Store keeps bodies within a budget, and serves them in pieces.
type Store struct {
	conn         *nats.Conn
	subject      string
	budget       int
	subscription *nats.Subscription

	serving sync.Mutex
	mutex   sync.Mutex
	entries map[string]*entry
	queue   list.List // of those that the budget may end, the oldest first
	bytes   int
	count   uint64
	recent  recentBodies
	lastUse time.Time // of a published body
	closed  bool
}

type entry struct {
	subject   string
	body      Body
	retention Retention
	cost      int
	users     atomic.Int32 // the store, and a piece that is being sent
	release   func()
	queued    *list.Element
	timer     *time.Timer
}

// leave may take other locks, and so is never called under the store's mutex.
func (e *entry) leave() {
	if e.users.Add(-1) == 0 && e.release != nil {
		e.release()
	}
}

// NewStore serves a daemon's bodies, on subjects of its own below its prefix.
func NewStore(conn *nats.Conn, prefix string, budget int) (*Store, error) {
	return newStore(conn, prefix+".bodies."+rand.Text(), budget)
}

// NewReplyStore serves a detector's bodies, below an inbox.
func NewReplyStore(conn *nats.Conn, budget int) (*Store, error) {
	return newStore(conn, conn.NewInbox(), budget)
}

func newStore(conn *nats.Conn, subject string, budget int) (s *Store, err error) {
	s = &Store{conn: conn, subject: subject + ".", budget: budget, entries: map[string]*entry{}}
	s.subscription, err = conn.Subscribe(s.subject+"*", s.serve)
	return s, err
}

// Attach puts a body in a message, or else keeps it and puts a reference there. drop ends the keeping.
func (s *Store) Attach(message *nats.Msg, body Body, retention Retention) (drop func()) {
	const room = 64 // for one more header
	message.Data = body.Data
	if body.Place == nil && !body.Refer && int64(message.Size()+room) <= s.conn.MaxPayload() {
		return func() {}
	}
	e := &entry{body: body, retention: retention}
	e.users.Add(1)
	if body.Place == nil && retention != Leased { // a leased body's sender has a budget of its own
		e.cost = len(body.Data)
	}
	drop = func() { s.drop(e) }
	if body.Hold != nil {
		e.release = body.Hold(drop)
	}
	for _, removed := range s.add(e) {
		removed.leave()
	}
	ref := struct {
		Reference
		*DevicePlace
	}{Reference: Reference{Length: body.Len(), Fetch: e.subject}}
	message.Header.Set(HeaderBody, Fetched)
	if body.Place != nil {
		ref.Place = *body.Place
		message.Header.Set(HeaderBody, Shared)
	}
	if body.Device != nil {
		ref.DevicePlace = &body.Device.DevicePlace
		message.Header.Set(HeaderBody, OnDevice)
	}
	message.Data, _ = json.Marshal(ref) // strings and integers always encode
	return drop
}

func (s *Store) add(e *entry) (removed []*entry) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.count++
	e.subject = s.subject + strconv.FormatUint(s.count, 10)
	if s.closed {
		return []*entry{e}
	}
	for next := s.queue.Front(); next != nil && e.cost > 0 && s.bytes+e.cost > s.budget; {
		oldest := next.Value.(*entry)
		next = next.Next()
		if oldest.body.IsNeeded == nil || !oldest.body.IsNeeded() {
			s.remove(oldest)
			removed = append(removed, oldest)
		}
	}
	s.entries[e.subject] = e
	s.bytes += e.cost
	if e.retention == Published {
		s.recent.add(s.count, e.body)
	}
	if e.retention == Request {
		return removed
	}
	s.lastUse = time.Now()
	e.timer = time.AfterFunc(lifetime, func() { s.drop(e) })
	if e.cost > 0 {
		e.queued = s.queue.PushBack(e)
	}
	return removed
}

func (s *Store) remove(e *entry) {
	delete(s.entries, e.subject)
	s.bytes -= e.cost
	if e.queued != nil {
		s.queue.Remove(e.queued)
	}
	if e.timer != nil {
		e.timer.Stop()
	}
}

func (s *Store) drop(e *entry) {
	s.mutex.Lock()
	if s.entries[e.subject] != e {
		s.mutex.Unlock()
		return
	}
	s.remove(e)
	s.mutex.Unlock()
	e.leave()
}

// use returns the entry that a subject serves, with one more user, or nil.
func (s *Store) use(subject string) *entry {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.recent.noteFetch(strings.TrimPrefix(subject, s.subject))
	e := s.entries[subject]
	if e == nil {
		return nil
	}
	e.users.Add(1)
	if e.retention != Request {
		s.lastUse = time.Now()
	}
	if e.retention == Leased {
		e.timer.Reset(lifetime)
	}
	return e
}

type piece struct {
	Offset int `json:"offset"`
	Length int `json:"length"`
}

// serve leaves a failure to answer to the asker's timeout.
func (s *Store) serve(request *nats.Msg) {
	s.serving.Lock()
	defer s.serving.Unlock()
	e := s.use(request.Subject)
	if e == nil {
		_ = Refuse(request, ErrExpired)
		return
	}
	defer e.leave()
	if e.retention == Leased && request.Reply == "" {
		s.drop(e)
		return
	}
	if !WantsReply(request) {
		return
	}
	var p piece
	err := json.Unmarshal(request.Data, &p)
	p.Length = min(p.Length, e.body.Len()-p.Offset)
	switch limit := s.conn.MaxPayload(); {
	case err != nil || p.Offset < 0 || p.Length < 1:
		_ = Refuse(request, fmt.Errorf(`ask for {"offset": …, "length": …} within the body's %d bytes`, e.body.Len()))
	case int64(p.Length) > limit:
		_ = Refuse(request, fmt.Errorf("ask for at most %d bytes at a time", limit))
	default:
		data, err := e.body.read(p)
		if err != nil {
			_ = Refuse(request, err)
			return
		}
		_ = request.Respond(data)
		if e.retention == Answer && p.Offset+p.Length == e.body.Len() {
			s.drop(e)
		}
	}
}

// Bytes returns how much of the budget is in use.
func (s *Store) Bytes() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.bytes
}

// Linger waits until no body has been published or fetched for a while, but no longer than the last one lives.
func (s *Store) Linger(ctx context.Context, quiet time.Duration) {
	for ctx.Err() == nil {
		s.mutex.Lock()
		left := time.Until(s.lastUse.Add(quiet))
		isEmpty := len(s.entries) == 0
		s.mutex.Unlock()
		if left <= 0 || isEmpty {
			return
		}
		grace.Sleep(ctx, left)
	}
}

// Close drops every body, and returns once none is in use.
func (s *Store) Close() {
	_ = s.subscription.Unsubscribe() // it fails only if the connection is closed
	s.serving.Lock()
	defer s.serving.Unlock()
	s.mutex.Lock()
	s.closed = true
	entries := slices.Collect(maps.Values(s.entries))
	s.mutex.Unlock()
	for _, e := range entries {
		s.drop(e)
	}
}
