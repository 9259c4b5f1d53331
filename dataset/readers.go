package dataset

import (
	"slices"
	"time"
)

// reader is a run of requests. A request is matched to the reader that expects it next, and not by its sender, so a
// trainer's new worker processes find what was made ahead for the old ones.
type reader struct {
	next    Request
	queue   []*batch // from next on
	isAsked bool     // for next
	waiting int
	expires time.Time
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
