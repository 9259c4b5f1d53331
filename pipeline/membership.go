package pipeline

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
)

// membership is an output's part in a batch.
type membership struct {
	batcher *batcher
	queue   chan<- *picture
	leave   func() // it has no more pictures
	resign  func() // those that it had need not be tried again
	inBatch sync.WaitGroup
	failure atomic.Pointer[error]
}

func (m *membership) err() error { return *cmp.Or(m.failure.Load(), new(error)) }

// join makes an output a member of its batch, which it starts if no other member is running.
func (g *Group) join(o *output) {
	key := o.Batch.Fingerprint // the same for members from different readings of the config
	b := g.batchers[key]
	if b == nil {
		b = &batcher{Batch: o.Batch, complete: make(chan struct{}), outlet: g.newOutlet(slog.With("batch", o.Batch.Name), g.newRun(), o.Batch.Route(), o.Batch.Pipeline)}
		b.isBatch, b.pool = true, g.newPool(b.Transport, b.Pipeline, b.Size, b.log)
		g.batchers[key], g.fresh = b, append(g.fresh, b)
	}
	if b.Export || b.newest == nil {
		b.newest = make(chan *picture)
		b.queues = append(b.queues, b.newest)
	}
	queue := b.newest
	isLast := func(count *int) bool {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		if *count--; *count == 0 && g.batchers[key] == b {
			delete(g.batchers, key)
		}
		return *count == 0
	}
	o.batcher, o.queue, b.members, b.wanters = b, queue, b.members+1, b.wanters+1
	o.leave = func() {
		if isLast(&b.members) || b.Export {
			close(queue)
		}
	}
	o.resign = sync.OnceFunc(func() {
		if isLast(&b.wanters) {
			b.abandon()
		}
	})
}
