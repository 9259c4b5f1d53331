package wire

import (
	"container/list"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// lifetime is how long a body waits to be fetched, if nothing ends that sooner.
const lifetime = 5 * time.Second

// Retention is what ends the keeping of a body.
type Retention int

// The retentions.
const (
	Published Retention = iota // its lifetime, or the budget
	Answer                     // as Published, or its last byte being fetched
	Request                    // only its sender
	Leased                     // a message to its subject that wants no reply, or a lifetime in which nothing of it is fetched
)

// Body is something to send.
type Body struct {
	Data []byte
	// Place is set if Data lies in shared memory, where it costs nothing of the budget.
	Place *Place
	// Refer sends a reference even if the body would fit.
	Refer bool
	// Hold, if set, keeps Data as it is until the function that it returns is called. It is given the way to end that early.
	Hold func(drop func()) (release func())
}

// Store holds bodies within a budget, and serves them in pieces.
type Store struct {
	conn         *nats.Conn
	subject      string
	budget       int
	subscription *nats.Subscription

	serving sync.Mutex
	mutex   sync.Mutex
	kept    map[string]*kept
	queue   list.List // of those that the budget may end, the oldest first
	bytes   int
	count   uint64
	lastUse time.Time // of a published body
	closed  bool
}

type kept struct {
	subject   string
	data      []byte
	retention Retention
	cost      int
	users     int // the store, and a piece that is being sent
	release   func()
	queued    *list.Element
	timer     *time.Timer
}

// NewStore serves subjects of its own below a prefix.
func NewStore(conn *nats.Conn, prefix string, budget int) (k *Store, err error) {
	k = &Store{conn: conn, subject: prefix + "." + rand.Text() + ".", budget: budget, kept: map[string]*kept{}}
	k.subscription, err = conn.Subscribe(k.subject+"*", k.serve)
	return k, err
}

// Attach puts a body in a message, or else keeps it and puts a reference there. drop ends the keeping.
func (k *Store) Attach(message *nats.Msg, body Body, retention Retention) (drop func()) {
	const room = 64 // for one more header
	if message.Data = body.Data; body.Place == nil && !body.Refer && int64(message.Size()+room) <= k.conn.MaxPayload() {
		return func() {}
	}
	entry := &kept{data: body.Data, retention: retention, cost: len(body.Data), users: 1, release: func() {}}
	ref, kind := Reference{Length: len(body.Data)}, Fetched
	if body.Place != nil {
		ref.Place, kind, entry.cost = *body.Place, Shared, 0
	}
	drop = func() { k.locked(func() []*kept { return k.remove(entry) }) }
	if retention == Leased {
		entry.cost = 0 // its sender has a budget of its own
	}
	if body.Hold != nil {
		entry.release = body.Hold(drop)
	}
	k.locked(func() []*kept { return k.add(entry, drop) })
	ref.Fetch = entry.subject
	message.Data, _ = json.Marshal(ref) // strings and integers always encode
	message.Header.Set(HeaderBody, kind)
	return drop
}

// locked runs a change that returns the bodies which it has stopped using. Releasing them may take other locks.
func (k *Store) locked(change func() []*kept) {
	var unused []*kept
	k.mutex.Lock()
	for _, entry := range change() {
		if entry.users--; entry.users == 0 {
			unused = append(unused, entry)
		}
	}
	k.mutex.Unlock()
	for _, entry := range unused {
		entry.release()
	}
}

func (k *Store) add(entry *kept, drop func()) (removed []*kept) {
	k.count++
	if entry.subject = k.subject + strconv.FormatUint(k.count, 10); k.closed {
		return []*kept{entry}
	}
	for k.bytes+entry.cost > k.budget && entry.cost > 0 && k.queue.Len() > 0 {
		removed = append(removed, k.remove(k.queue.Front().Value.(*kept))...)
	}
	k.kept[entry.subject], k.bytes = entry, k.bytes+entry.cost
	if entry.retention == Request {
		return removed
	}
	if entry.timer, k.lastUse = time.AfterFunc(lifetime, drop), time.Now(); entry.cost > 0 {
		entry.queued = k.queue.PushBack(entry)
	}
	return removed
}

func (k *Store) remove(entry *kept) []*kept {
	if k.kept[entry.subject] != entry {
		return nil
	}
	delete(k.kept, entry.subject)
	if k.bytes -= entry.cost; entry.queued != nil {
		k.queue.Remove(entry.queued)
	}
	if entry.timer != nil {
		entry.timer.Stop()
	}
	return []*kept{entry}
}

type piece struct {
	Offset int `json:"offset"`
	Length int `json:"length"`
}

// A failure to answer is left to the asker's timeout.
func (k *Store) serve(request *nats.Msg) {
	k.serving.Lock()
	defer k.serving.Unlock()
	k.mutex.Lock()
	entry := k.kept[request.Subject]
	if entry != nil {
		if entry.users++; entry.retention != Request {
			k.lastUse = time.Now()
		}
		if entry.retention == Leased {
			entry.timer.Reset(lifetime)
		}
	}
	k.mutex.Unlock()
	if entry == nil {
		_ = Refuse(request, ErrExpired)
		return
	}
	var p piece
	err := json.Unmarshal(request.Data, &p)
	if p.Length = min(p.Length, len(entry.data)-p.Offset); err != nil || p.Offset < 0 || p.Length < 1 {
		_ = Refuse(request, fmt.Errorf(`ask for {"offset": …, "length": …} within the body's %d bytes`, len(entry.data)))
	} else if limit := k.conn.MaxPayload(); int64(p.Length) > limit {
		_ = Refuse(request, fmt.Errorf("ask for at most %d bytes at a time", limit))
	} else {
		_ = request.Respond(entry.data[p.Offset:][:p.Length])
	}
	k.locked(func() []*kept {
		if entry.retention == Answer && p.Offset+p.Length == len(entry.data) || entry.retention == Leased && request.Reply == "" {
			return append(k.remove(entry), entry)
		}
		return []*kept{entry}
	})
}

// Bytes returns how much of the budget is in use.
func (k *Store) Bytes() int {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.bytes
}

// Linger waits until no body has been published or fetched for a while, but no longer than the last one lives.
func (k *Store) Linger(ctx context.Context, quiet time.Duration) {
	for {
		k.mutex.Lock()
		left := time.Until(k.lastUse.Add(quiet))
		if len(k.kept) == 0 {
			left = 0
		}
		k.mutex.Unlock()
		if left <= 0 {
			return
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
			return
		}
	}
}

// Close drops every body, and returns once none is in use.
func (k *Store) Close() {
	_ = k.subscription.Unsubscribe() // it fails only if the connection is closed
	k.serving.Lock()
	defer k.serving.Unlock()
	k.locked(func() (removed []*kept) {
		k.closed = true
		for _, entry := range k.kept {
			removed = append(removed, k.remove(entry)...)
		}
		return removed
	})
}
