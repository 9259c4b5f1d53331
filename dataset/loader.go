package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
)

const (
	maxReaders = 1024
	// heldByReader is how many batches a trainer has mapped: the last, the current and the next.
	heldByReader = 3
	// A reader is forgotten when it has not asked for so long after an answer, and after being told to ask again.
	idleAfterBatch, idleAfterWait = time.Minute, 5 * time.Second
)

// The failures of Get that asking again, or asking another daemon, may cure.
var (
	ErrPending = errors.New("the batch is not ready yet; ask again")
	ErrBusy    = fmt.Errorf("more than %d readers are waiting", maxReaders)
	ErrClosed  = errors.New("the daemon is stopping")
)

// Request is an order, and what its sender will ask for after it.
type Request struct {
	Order
	// Every is from this batch's number to the next's. With 0, nothing is made ahead.
	Every int `json:"every"`
	// Until ends the making ahead at a batch's number. With 0, it goes on into the next epoch.
	Until int `json:"-"`

	// These are a Choice's digest, and what it asks for.
	choice string
	picks  []pick
}

func (r *Request) equals(other Request) bool {
	return r.Order == other.Order && r.Every == other.Every && r.Until == other.Until && r.choice == other.choice
}

// Loader makes batches on several goroutines, ahead of the requests for them and within a budget of bytes.
type Loader struct {
	*Dataset
	pool    *sink.Pool
	ctx     context.Context // ends when no more batches can be made. Its cause says why
	end     context.CancelCauseFunc
	running sync.WaitGroup
	skipped atomic.Int64
	skips   rate.Sometimes

	// These are made when they are first asked for.
	itemsByPath func() map[string]*item
	contents    func() []byte

	mutex   sync.Mutex
	changed *sync.Cond
	readers []*reader // the one that asked longest ago is first
	used    int       // bytes of the batches that have a user
	live    int
	// A choice's reader ends with its answer, so the memory is kept until this time for the next one.
	keepUntil time.Time
}

// reader is a run of requests. A request is matched to the reader that expects it next, and not by its sender, so a
// trainer's new worker processes find what was made ahead for the old ones.
type reader struct {
	next    Request
	queue   []*batch // from next on
	isAsked bool     // for next
	waiting int
	expires time.Time
}

// NewLoader starts the workers. Batches lie in shared memory unless that is nil.
func (d *Dataset) NewLoader(shared *sink.SharedMemory) *Loader {
	l := &Loader{Dataset: d, pool: sink.NewPool(d.executor, shared, d.log)}
	l.skips = rate.Sometimes{First: maxNamedFiles, Interval: time.Second}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	l.itemsByPath = sync.OnceValue(d.groupByPath)
	l.contents = sync.OnceValue(d.listContents)
	l.changed = sync.NewCond(&l.mutex)
	context.AfterFunc(l.ctx, l.wake)
	for range d.workers() {
		l.running.Go(l.work)
	}
	l.running.Go(l.forgetIdle)
	return l
}

func (l *Loader) wake() { l.locked(func() {}) }

// locked makes a change, and then starts and wakes whatever that allows.
func (l *Loader) locked(change func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	change()
	l.schedule()
}

// SkippedSamples returns how many samples have been served in the place of others.
func (l *Loader) SkippedSamples() int64 { return l.skipped.Load() }

// Close frees all memory, and so waits until every message is released.
func (l *Loader) Close() {
	l.end(ErrClosed)
	l.running.Wait()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.forget(func(*reader) bool { return true })
	for l.live > 0 {
		l.changed.Wait()
	}
	l.pool.Close()
}

// Get returns a batch, which is valid until release is called. If ctx ends first, the batch is still made.
func (l *Loader) Get(ctx context.Context, request Request) (message wire.Message, release func(), err error) {
	defer context.AfterFunc(ctx, l.wake)()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var b *batch
	for b == nil && err == nil { // another request for the same batch may take it
		b, err = l.await(ctx, request)
	}
	if err != nil {
		return message, nil, err
	}
	if b.err != nil {
		l.release(b)
		l.schedule()
		return message, nil, b.err
	}
	for _, s := range b.samples {
		if cause := s.rows[0].Skipped; cause != "" {
			count := l.skipped.Add(1)
			l.skips.Do(func() { l.log.Warn("skipped a sample", "cause", cause, "so_far", count) })
		}
	}
	return b.message, func() { l.locked(func() { l.release(b) }) }, nil
}

func (l *Loader) await(ctx context.Context, request Request) (*batch, error) {
	r := l.readerOf(request)
	if r == nil {
		return nil, ErrBusy
	}
	r.waiting++
	defer func() { r.waiting-- }()
	l.schedule()
	for r.isAsked && r.next.equals(request) {
		switch {
		case l.ctx.Err() != nil:
			return nil, context.Cause(l.ctx)
		case len(r.queue) > 0 && r.queue[0].isDone:
			b := r.queue[0]
			l.advance(r)
			return b, nil
		case ctx.Err() != nil:
			r.expires = time.Now().Add(idleAfterWait)
			return nil, ErrPending
		}
		l.changed.Wait()
	}
	return nil, nil
}

// readerOf returns nil if there is no room for another.
func (l *Loader) readerOf(request Request) *reader {
	r := &reader{next: request}
	if i := slices.IndexFunc(l.readers, func(r *reader) bool { return r.next.equals(request) }); i >= 0 {
		r = l.readers[i]
		if r.isAsked {
			return r
		}
		l.readers = slices.Delete(l.readers, i, i+1)
	}
	if len(l.readers) == maxReaders {
		idle := slices.IndexFunc(l.readers, func(r *reader) bool { return r.waiting == 0 })
		if idle < 0 {
			return nil
		}
		oldest := l.readers[idle]
		l.forget(func(r *reader) bool { return r == oldest })
	}
	r.isAsked = true
	l.readers = append(l.readers, r)
	return r
}

// advance hands the first batch of a reader's queue on.
func (l *Loader) advance(r *reader) {
	next, goesOn := l.after(r.next)
	isDuplicate := slices.ContainsFunc(l.readers, func(other *reader) bool { return other.next.equals(next) })
	failed := r.queue[0].err != nil
	if next.picks != nil {
		l.keepUntil = time.Now().Add(idleAfterWait)
	}
	r.next = next
	r.queue = r.queue[1:]
	r.isAsked = false
	r.expires = time.Now().Add(idleAfterBatch)
	if !goesOn || isDuplicate || failed {
		l.forget(func(other *reader) bool { return other == r })
	}
	l.schedule()
}

func (l *Loader) after(r Request) (next Request, exists bool) {
	r.Batch += r.Every
	if r.Every == 0 || r.Until > 0 {
		return r, r.Batch < r.Until
	}
	if r.Batch >= l.Batches(r.Order) {
		r.Epoch++
		r.Batch %= r.Every
	}
	return r, true
}

// Stop drops what has been made ahead for a request that will not come.
func (l *Loader) Stop(request Request) {
	l.locked(func() { l.forget(func(r *reader) bool { return r.next.equals(request) && r.waiting == 0 }) })
}

func (l *Loader) forget(which func(*reader) bool) {
	l.readers = slices.DeleteFunc(l.readers, func(r *reader) bool {
		if !which(r) {
			return false
		}
		l.shorten(r, 0)
		r.isAsked = false
		return true
	})
}

func (l *Loader) forgetIdle() {
	ticks := time.Tick(time.Second)
	for {
		select {
		case <-l.ctx.Done():
			return
		case now := <-ticks:
			var isUnused bool
			l.locked(func() {
				l.forget(func(r *reader) bool { return r.waiting == 0 && now.After(r.expires) })
				isUnused = len(l.readers) == 0 && now.After(l.keepUntil)
			})
			if isUnused {
				l.pool.Trim()
			}
		}
	}
}
