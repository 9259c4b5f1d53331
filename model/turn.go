package model

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	// callInterval is how often a daemon that has a frame and no worker calls for one.
	callInterval  = 250 * time.Millisecond
	probeInterval = 10 * time.Second
)

// turn is a place among those who wait for a worker, and then the grant of one.
type turn struct {
	*caller
	grant   *grant // under the pool's mutex
	granted chan struct{}
	since   time.Time // it began to wait for this request
}

// grant says where a request goes.
type grant struct {
	worker *worker // nil for the queue group
	// ifNobody is the error if nobody listens there. Without one, the request waits for another turn.
	ifNobody error
}

func (t *turn) wait(ctx context.Context) {
	t.granted = make(chan struct{})
	t.since = cmp.Or(t.since, time.Now())
	t.mutex.Lock()
	t.waiting = append(t.waiting, t)
	t.dispatch()
	given := t.grant
	t.mutex.Unlock()
	if given != nil && given.worker == nil {
		t.call() // for a worker that asks, beside the queue group
	}
	for given == nil {
		t.call()
		select {
		case <-t.granted:
			return
		case <-ctx.Done():
			t.giveUp(true)
		case <-time.After(callInterval):
			t.giveUp(false)
		}
	}
}

// giveUp falls back on the queue group, at once or if no worker has been ready for as long as a request may take.
// The workers may only be busy with other daemons, so an empty group is no error until this turn has waited as long.
func (t *turn) giveUp(atOnce bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !slices.Contains(t.waiting, t) || !atOnce && time.Since(t.active) < t.timeout {
		return
	}
	var fallback grant
	if time.Since(t.since) >= t.timeout {
		fallback.ifNobody = fmt.Errorf("%w: no detector on %s is ready; they are hung, or too few", ErrNoAnswer, t.subject)
	}
	t.give(fallback)
}

// call asks the workers to say when they are ready. Those that were called lately will do so anyway.
func (p *pool) call() {
	p.mutex.Lock()
	isDue := time.Since(p.called) >= callInterval
	if isDue {
		p.called = time.Now()
	}
	p.mutex.Unlock()
	if isDue && p.link.Connected() {
		_ = p.conn.PublishRequest(wire.CallSubject(p.subject), wire.ReadySubject(p.inbox), nil) // it is repeated
	}
}

// nobodyAsks leaves only the queue group, which cannot say when it is ready.
func (p *pool) nobodyAsks() {
	if !p.hasPlain {
		p.called = time.Time{} // a worker that starts now is found by the very next frame
	}
	for len(p.waiting) > 0 {
		p.waiting[0].give(grant{ifNobody: fmt.Errorf("%w: no detector listens on %s", errNoWorker, p.subject)})
	}
}

// dispatch gives each free worker to the caller that was served longest ago.
func (p *pool) dispatch() {
	for len(p.waiting) > 0 {
		w := p.leastBusy()
		if w == nil && !p.hasPlain && p.link.Connected() {
			return
		}
		next := slices.MinFunc(p.waiting, func(a, b *turn) int { return a.served.Compare(b.served) })
		if w != nil {
			w.room--
			w.underWay++
			w.used = time.Now()
			p.active = w.used
			next.served = w.used
		}
		next.give(grant{worker: w})
	}
}

func (p *pool) leastBusy() (best *worker) {
	for _, w := range p.workers {
		switch {
		case w.room == 0:
		case best == nil, w.underWay < best.underWay, w.underWay == best.underWay && w.used.Before(best.used):
			best = w
		}
	}
	return best
}

func (t *turn) give(g grant) {
	t.waiting = slices.DeleteFunc(t.waiting, func(other *turn) bool { return other == t })
	t.grant = &g
	close(t.granted)
}

// use returns nil if the turn has been used or released.
func (t *turn) use() *grant {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	given := t.grant
	t.grant = nil
	return given
}

func (t *turn) Release() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.grant != nil && t.grant.worker != nil {
		t.grant.worker.room++
		t.grant.worker.underWay--
		t.dispatch()
	}
	t.grant = nil
}

func (p *pool) isProbeDue() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	isDue := !p.hasPlain && time.Since(p.probed) >= probeInterval
	if isDue {
		p.probed = time.Now()
	}
	return isDue
}
