package daemon

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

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

// roster is the streams that run in this daemon, or have ended by themselves. One goroutine changes it.
type roster struct {
	group     *pipeline.Group
	publisher *sink.NATS
	ended     chan struct{} // wakes that goroutine
	onLost    func()
	running   sync.WaitGroup

	mutex   sync.Mutex
	entries map[string]*entry
	lost    bool // the device is
}

type entry struct {
	*pipeline.Stream
	stop context.CancelFunc
	done chan struct{}
	err  error // once done
}

func (e *entry) isDone() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

func (r *roster) find(name string) *entry {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.entries[name]
}

func (r *roster) all() []*entry {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Values(r.entries))
}

func (r *roster) hasStarted(name string, lease uint64) bool {
	e := r.find(name)
	return e != nil && e.Lease() == lease && e.HasStarted()
}

// set leaves alone each stream that already runs as ordered. It stops the others, and then starts what is missing.
// The known streams are those of the config.
func (r *roster) set(ctx context.Context, orders []pipeline.Order, known map[string]bool) (started, stopped int) {
	leaving, ordered, missing := map[*entry]string{}, map[string]bool{}, []pipeline.Order{}
	for _, order := range orders {
		e := r.find(order.Name)
		if ordered[order.Name] = true; e != nil && e.Config().Fingerprint == order.Fingerprint {
			e.Expect(order.Expect)
			e.Renew(order)
			continue
		}
		if missing = append(missing, order); e != nil {
			leaving[e] = whyChanged
		}
	}
	for _, e := range r.all() {
		if name := e.Config().Name; !known[name] {
			leaving[e] = whyRemoved
		} else if !ordered[name] {
			leaving[e] = whyMoved
		}
	}
	r.dismiss(ctx, leaving)
	if ctx.Err() == nil {
		for _, s := range r.group.Add(missing, len(orders)) {
			r.start(s)
		}
	}
	return len(missing), len(leaving)
}

// dismiss lists a stream that has a successor until that takes its place, so that it is never missing from a scrape.
func (r *roster) dismiss(ctx context.Context, leaving map[*entry]string) {
	for e, why := range leaving {
		e.WillStop(why)
		e.stop()
	}
	ctx, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	for e, why := range leaving {
		select {
		case <-e.done:
		case <-ctx.Done():
			if !e.isDone() && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				slog.Warn("going on without a stream that is slow to stop", "stream", e.Config().Name)
			}
		}
		if why != whyChanged {
			r.mutex.Lock()
			delete(r.entries, e.Config().Name)
			r.mutex.Unlock()
		}
	}
}

func (r *roster) start(s *pipeline.Stream) {
	ctx, stop := context.WithCancel(context.Background())
	e := &entry{Stream: s, stop: stop, done: make(chan struct{})}
	r.mutex.Lock()
	r.entries[s.Config().Name] = e
	r.mutex.Unlock()
	r.running.Go(func() {
		defer stop()
		if e.err = r.play(ctx, s); errors.Is(e.err, plan.ErrDeviceLost) {
			r.mutex.Lock()
			r.lost = true
			r.mutex.Unlock()
			r.onLost()
		}
		close(e.done)
		select {
		case r.ended <- struct{}{}:
		default:
		}
	})
}

func (r *roster) play(ctx context.Context, s *pipeline.Stream) error {
	for label, viewer := range s.Viewers() {
		topic := strings.TrimSuffix(s.Config().Name+"."+label, ".")
		stop, err := r.publisher.Answer("snapshot."+topic, viewer.Snapshot)
		if err != nil {
			slog.Warn("snapshots cannot be served", "stream", topic, "cause", err)
			continue
		}
		defer stop()
	}
	return s.Run(ctx)
}

func (r *roster) haveAllEnded() bool {
	return !slices.ContainsFunc(r.all(), func(e *entry) bool { return !e.isDone() })
}

// hasFailure is for once all have ended.
func (r *roster) hasFailure() bool {
	return slices.ContainsFunc(r.all(), func(e *entry) bool { return e.err != nil })
}

// close stops every stream, and returns whether any has failed.
func (r *roster) close() error {
	for _, e := range r.all() {
		e.WillStop(whyExit)
		e.stop()
	}
	r.running.Wait()
	r.group.Wait()
	return verdict(r.hasFailure(), r.lost)
}

func verdict(failed, deviceLost bool) error {
	switch {
	case deviceLost:
		return errors.Join(ErrStreamFailed, plan.ErrDeviceLost)
	case failed:
		return ErrStreamFailed
	default:
		return nil
	}
}
