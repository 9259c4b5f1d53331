// Package roster holds the running streams of a daemon to a list of orders. It is not for other programs.
package roster

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/daemon/cluster"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/pipeline"
	"github.com/streamd-io/streamd/sink"
)

// drainLimit is how long a stream's successor waits for it. One that is stuck in a read may never end.
const drainLimit = 3 * time.Second

// Why a stream is stopped, as its last event says.
const (
	whyChanged = "changed"
	whyRemoved = "removed"
	whyMoved   = "moved"
	whyExit    = "shutdown"
)

// Roster is the streams that run in a daemon, or have ended by themselves. One goroutine changes it.
type Roster struct {
	// Ended wakes that goroutine.
	Ended chan struct{}
	// Cluster, if set before any stream starts, keeps the bookmarks of files.
	Cluster *cluster.Member

	group     *pipeline.Group
	publisher *sink.NATS
	onLost    func()
	running   sync.WaitGroup
	lost      atomic.Bool // the device is

	mutex   sync.Mutex
	entries map[string]*Entry
}

// New returns an empty roster. Its streams answer for their snapshots through the publisher.
func New(group *pipeline.Group, publisher *sink.NATS, onDeviceLost func()) *Roster {
	return &Roster{
		Ended: make(chan struct{}, 1), group: group, publisher: publisher, onLost: onDeviceLost, entries: map[string]*Entry{},
	}
}

// Entry is a stream that has been started.
type Entry struct {
	*pipeline.Stream
	stop      context.CancelFunc
	done      chan struct{}
	err       error // once done
	isToRetry bool
	// These are for a cluster.
	mayBeFile    atomic.Bool
	isSuperseded atomic.Bool // another node has claimed its file
}

// IsDone reports whether the stream is over.
func (e *Entry) IsDone() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

// Find returns nil if there is no such stream.
func (r *Roster) Find(name string) *Entry {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.entries[name]
}

// All returns the streams in no order.
func (r *Roster) All() []*Entry {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Values(r.entries))
}

// HasStarted reports whether a stream has passed a frame or met a failure under a lease.
func (r *Roster) HasStarted(name string, lease uint64) bool {
	e := r.Find(name)
	return e != nil && e.Lease() == lease && e.HasStarted()
}

// IsFile reports whether a stream has a bookmark in a cluster, or is about to.
func (r *Roster) IsFile(name string) bool {
	e := r.Find(name)
	if e == nil || !e.mayBeFile.Load() {
		return false
	}
	_, isFile := e.Bookmark()
	return isFile
}

// HasSuperseded reports whether a file has stopped because another node has claimed it.
func (r *Roster) HasSuperseded() bool {
	return r.Cluster != nil && slices.ContainsFunc(r.All(), func(e *Entry) bool { return e.isSuperseded.Load() })
}

// RetryFailed has the next Set start the streams that have failed again, since their cause may have passed.
func (r *Roster) RetryFailed() {
	for _, e := range r.All() {
		e.isToRetry = e.IsDone() && e.err != nil
	}
}

// Set leaves alone each stream that already runs as ordered. It stops the others, and then starts what is missing.
// The known streams are those of the config.
func (r *Roster) Set(ctx context.Context, orders []pipeline.Order, known map[string]bool) (started, stopped int) {
	leaving, ordered, changed := map[*Entry]string{}, map[string]bool{}, map[string]bool{}
	var missing []pipeline.Order
	for _, order := range orders {
		ordered[order.Name] = true
		e := r.Find(order.Name)
		changed[order.Name] = e != nil && e.Settings().Fingerprint != order.Fingerprint
		if e != nil && !changed[order.Name] && !e.isToRetry && !e.isSuperseded.Load() {
			e.Expect(order.Expect)
			e.Renew(order)
			continue
		}
		missing = append(missing, order)
		if e != nil {
			leaving[e] = whyChanged
		}
	}
	for _, e := range r.All() {
		if name := e.Settings().Name; !known[name] {
			leaving[e] = whyRemoved
		} else if !ordered[name] {
			leaving[e] = whyMoved
		}
	}
	r.dismiss(ctx, leaving)
	if ctx.Err() == nil {
		streams := r.group.Add(missing, len(orders))
		r.startAll(streams, changed, newBatchClaims(streams))
	}
	return len(missing), len(leaving)
}

// dismiss lists a stream that has a successor until that takes its place, so that it is never missing from a scrape.
func (r *Roster) dismiss(ctx context.Context, leaving map[*Entry]string) {
	for e, why := range leaving {
		if !e.isSuperseded.Load() {
			e.WillStop(why)
		}
		e.stop()
	}
	ctx, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	for e, why := range leaving {
		select {
		case <-e.done:
		case <-ctx.Done():
			if !e.IsDone() && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				slog.Warn("going on without a stream that is slow to stop", "stream", e.Settings().Name)
			}
		}
		if why != whyChanged {
			r.mutex.Lock()
			delete(r.entries, e.Settings().Name)
			r.mutex.Unlock()
		}
	}
}

// Start runs streams of its group.
func (r *Roster) Start(streams []*pipeline.Stream) { r.startAll(streams, nil, nil) }

func (r *Roster) startAll(streams []*pipeline.Stream, changed map[string]bool, claims batchClaims) {
	turns := newStagger()
	for place, s := range streams {
		r.start(s, changed[s.Settings().Name], claims, func(ctx context.Context) { turns.await(ctx, place) })
	}
}

func (r *Roster) start(s *pipeline.Stream, playsAnew bool, claims batchClaims, awaitTurn func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	e := &Entry{Stream: s, stop: stop, done: make(chan struct{})}
	r.mutex.Lock()
	if before := r.entries[s.Settings().Name]; before != nil {
		s.Follow(before.Stream)
	}
	r.entries[s.Settings().Name] = e
	r.mutex.Unlock()
	r.running.Go(func() {
		defer stop()
		var bookmarks *keeper
		if r.Cluster != nil && mayBeFile(s.Settings()) {
			e.mayBeFile.Store(true)
			bookmarks = r.newKeeper(ctx, e, playsAnew)
		}
		claims.await(s)
		awaitTurn(ctx)
		bookmarks.during(func() { e.err = r.play(ctx, s) })
		if errors.Is(e.err, plan.ErrDeviceLost) {
			r.lost.Store(true)
			r.onLost()
		}
		close(e.done)
		select {
		case r.Ended <- struct{}{}:
		default:
		}
		bookmarks.keep(ctx, false) // the store may have been away at the end, or be lost later
	})
}

func (r *Roster) play(ctx context.Context, s *pipeline.Stream) error {
	for label, output := range s.Outputs() {
		topic := strings.TrimSuffix(s.Settings().Name+"."+label, ".")
		stop, err := r.publisher.Answer("snapshot."+topic, output.Snapshot)
		if err != nil {
			slog.Warn("snapshots cannot be served", "stream", topic, "cause", err)
			continue
		}
		defer stop()
	}
	return s.Run(ctx)
}

// HaveAllEnded reports whether no stream is running.
func (r *Roster) HaveAllEnded() bool {
	return !slices.ContainsFunc(r.All(), func(e *Entry) bool { return !e.IsDone() })
}

// HasFailure reports whether any stream has failed, once all have ended.
func (r *Roster) HasFailure() bool {
	return slices.ContainsFunc(r.All(), func(e *Entry) bool { return e.err != nil })
}

// Close stops every stream, and returns whether any has failed.
func (r *Roster) Close() error {
	for _, e := range r.All() {
		e.WillStop(whyExit)
		e.stop()
	}
	r.running.Wait()
	r.group.Wait()
	return pipeline.Verdict(r.HasFailure(), r.lost.Load())
}
