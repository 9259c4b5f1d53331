// Package cluster shares streams among daemons: who is there by heartbeats on core NATS, and who has what by a table
// in JetStream. It is not for other programs.
package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

const (
	pollInterval = 50 * time.Millisecond
	// maxOverlap is how long a stream that has moved goes on here, for its successor to connect.
	maxOverlap = 5 * time.Second
	// rolloutTime is how long a new config may take to reach all nodes. A ConfigMap needs over a minute.
	rolloutTime = 2 * time.Minute
)

// Options say which cluster to join, and as whom.
type Options struct {
	Prefix, Name, Node string
	Replicas           int
	// HasStarted reports whether a stream has played or failed here under a lease.
	HasStarted func(stream string, lease uint64) bool
	// IsFile reports whether a stream that runs here has a bookmark, at which its successor is going to carry on.
	IsFile func(stream string) bool
}

// Offer is what a node can run.
type Offer struct {
	Config string     // its digest
	Units  [][]string // streams that stay together
}

// Duties are the streams that a node is to run.
type Duties map[string]Duty

// Duty has the number of a stream's lease, and the serial of the last table that left it with this node.
type Duty struct{ Lease, Serial uint64 }

// Member is this daemon's part in a cluster.
type Member struct {
	options Options
	conn    *nats.Conn
	keys    keys
	id      string
	changes chan Duties
	stop    context.CancelFunc
	running sync.WaitGroup

	mutex          sync.Mutex
	own, sent      beat
	reloaded       time.Time
	peers          map[string]*peer
	listeningSince time.Time
	table          *table // the newest that it has seen
	leases         map[string]lease
	storeErr       error
	duties         Duties
	moved          map[string]time.Time // when each duty was found to be another's
	missedCalls    map[string]int       // in a row, of each member that is not heard
	removed        map[string]time.Time // the streams whose marks are to be forgotten, and since when
	callWarnings   rate.Sometimes
}

// Join takes part in a cluster until Close. It does not wait for NATS.
func Join(conn *nats.Conn, options Options, offer Offer) (*Member, error) {
	m := &Member{options: options, conn: conn, id: rand.Text(), changes: make(chan Duties, 1)}
	m.peers, m.table = map[string]*peer{}, &table{}
	m.missedCalls, m.removed = map[string]int{}, map[string]time.Time{}
	m.callWarnings.Interval = time.Hour
	m.own = beat{ID: m.id, Node: options.Node, Config: offer.Config, Offers: offer.Units}
	if _, err := conn.Subscribe(m.Subject("beat"), m.receiveBeat); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	a := &arbiter{Member: m, store: newStore(conn, options), warnings: rate.Sometimes{Interval: time.Minute}}
	m.keys = a.store.keys
	calls := &rollCall{Member: m, answers: map[string]uint64{}}
	m.running.Go(func() { a.run(ctx) })
	m.running.Go(func() { calls.run(ctx) })
	m.running.Go(func() { m.sendBeats(ctx) })
	return m, nil
}

// ID tells this life of the node from all others.
func (m *Member) ID() string { return m.id }

// Subject returns one of the cluster's own.
func (m *Member) Subject(rest string) string {
	return m.options.Prefix + ".cluster." + m.options.Name + "." + rest
}

// Changes has the latest duties, whenever they change.
func (m *Member) Changes() <-chan Duties { return m.changes }

// Offer replaces what this node can run.
func (m *Member) Offer(offer Offer) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if offer.Config != m.own.Config {
		m.reloaded = time.Now()
	}
	m.own.Config, m.own.Offers = offer.Config, offer.Units
	m.own.Edition++
	for _, stream := range slices.Concat(offer.Units...) {
		delete(m.removed, stream)
	}
}

// sendBeats follows the table and beats, whatever the store is doing.
func (m *Member) sendBeats(ctx context.Context) {
	var sent beat
	var sentAt time.Time
	warnings := rate.Sometimes{Interval: time.Minute}
	for ticks := time.Tick(pollInterval); ctx.Err() == nil; <-ticks {
		next := m.review(time.Now())
		if time.Since(sentAt) < beatInterval && reflect.DeepEqual(next, sent) {
			continue
		}
		sent, sentAt = next, time.Now()
		text, _ := json.Marshal(next) // strings and integers always encode
		if err := m.conn.Publish(m.Subject("beat"), text); err != nil && m.conn.IsConnected() {
			warnings.Do(func() { slog.Warn("the other nodes cannot hear this one", "cause", err) })
		}
	}
}

// review brings the duties up to date, and returns the beat that tells of them.
func (m *Member) review(now time.Time) beat {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	next, duties, moved := m.own, Duties{}, map[string]time.Time{}
	next.Serial, next.Reloaded, next.Hears = m.table.Serial, now.Sub(m.reloaded) < rolloutTime, m.heardOfLate(now)
	held := m.table.Members[m.id].Leases
	for stream, number := range held {
		duties[stream] = Duty{number, m.table.Serial}
	}
	for i, together := range next.Offers {
		isStarting := func(s string) bool { return held[s] != 0 && !m.options.HasStarted(s, held[s]) }
		if slices.ContainsFunc(together, isStarting) {
			next.Starting = append(next.Starting, i)
		}
		// An owner goes on until there is a newer one that plays. With a file, the newer one waits for it to stop.
		for _, stream := range together {
			if held[stream] != 0 || m.duties[stream].Lease == 0 {
				continue
			}
			successor, isTaken := m.leases[stream]
			moved[stream] = m.moved[stream]
			if !isTaken || moved[stream].IsZero() {
				moved[stream] = now
			}
			mayOverlap := now.Sub(moved[stream]) < maxOverlap && !m.options.IsFile(stream)
			if !isTaken || mayOverlap && !m.plays(stream, successor) {
				duties[stream] = m.duties[stream]
			}
		}
	}
	m.moved, m.sent = moved, next
	if !maps.Equal(duties, m.duties) {
		select {
		case <-m.changes:
		default:
		}
		m.duties = duties
		m.changes <- duties
	}
	return next
}

func (m *Member) plays(stream string, under lease) bool {
	p := m.peers[under.owner]
	return p != nil && p.Serial >= under.number && !p.starting[stream]
}

// Leave returns once the other nodes play every stream that they can take, or when ctx ends.
func (m *Member) Leave(ctx context.Context) {
	m.mutex.Lock()
	m.own.Leaving = true
	m.mutex.Unlock()
	for ticks := time.Tick(pollInterval); ctx.Err() == nil && !m.hasLeft(); {
		<-ticks
	}
}

func (m *Member) hasLeft() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for stream := range m.duties {
		if _, isTaken := m.leases[stream]; isTaken {
			return false
		}
	}
	self := m.peers[m.id] // until the others have heard, they would take it in again
	return !m.table.has(m.id) && self != nil && self.Leaving
}

// Close closes the connection too.
func (m *Member) Close() {
	m.stop()
	m.conn.Close()
	m.running.Wait()
}

// View is the cluster as one node knows it.
type View struct {
	Nodes    map[string]Node   // by id
	Owners   map[string]string // the id for each stream that has one
	Unheard  []string          // the names of the nodes whose beats come only through the store
	Joined   bool
	StoreErr error
}

// Node is a member of a cluster. Its Config is empty if it has not been heard of late.
type Node struct{ Name, Config string }

// View never waits for NATS.
func (m *Member) View() View {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	view := View{Nodes: map[string]Node{}, Owners: map[string]string{}, StoreErr: m.storeErr}
	for id, entry := range m.table.Members {
		node := Node{Name: entry.Node}
		if p := m.peers[id]; p != nil && time.Since(p.heard) <= freshFor {
			node.Config = p.Config
			if p.isCalled {
				view.Unheard = append(view.Unheard, entry.Node)
			}
		}
		view.Nodes[id] = node
	}
	for stream, lease := range m.leases {
		view.Owners[stream] = lease.owner
	}
	slices.Sort(view.Unheard)
	_, view.Joined = view.Nodes[m.id]
	view.Nodes[m.id] = Node{m.own.Node, m.own.Config}
	return view
}
