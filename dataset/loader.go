package dataset

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/status"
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
	pool     *sink.Pool
	ctx      context.Context // ends when no more batches can be made. Its cause says why
	end      context.CancelCauseFunc
	running  sync.WaitGroup
	skipped  atomic.Int64
	skips    rate.Sometimes
	lastSkip atomic.Pointer[status.LastError]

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

// NewLoader starts the workers. Batches travel as the dataset says, or with no shared memory inline.
func (d *Dataset) NewLoader(shared *sink.SharedMemory) *Loader {
	l := &Loader{Dataset: d, pool: sink.NewPoolFor(d.Transport, d.executor, shared, d.log)}
	l.pool.KeepSpares() // a video's batches come and go together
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
		if s.skipped != nil {
			count := l.skipped.Add(1)
			l.lastSkip.Store(justNow(s.skipped.Error()))
			l.skips.Do(func() { l.log.Warn("skipped a sample", "cause", s.skipped, "so_far", count) })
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
