package dataset

import "context"

// schedule starts the batches that the budget has room for: those that are asked for in their turn, and then
// those ahead, of which each reader has an equal share. One batch is always allowed.
func (l *Loader) schedule() {
	defer l.changed.Broadcast()
	budget := l.PrefetchMiB << 20
	size := func(r *reader) int { return l.reserved(r.next.Order, r.next.picks) }
	fits := func(r *reader) bool { return l.live == 0 || l.used+size(r) <= budget }
	depth := func(r *reader) int { return min(l.usefulDepth(r.next.Order), budget/len(l.readers)/size(r)) }
	for _, r := range l.readers {
		l.shorten(r, max(depth(r), r.asked()))
	}
	for _, r := range l.readers {
		if !r.isAsked || len(r.queue) > 0 {
			continue
		}
		if !fits(r) && depth(r) == 0 { // it needs more than its share
			for _, other := range l.readers {
				l.shorten(other, other.asked())
			}
		}
		if !fits(r) {
			return
		}
		l.start(r, r.next)
	}
	for _, r := range l.readers {
		for len(r.queue) < depth(r) && fits(r) {
			ahead, exists := l.following(r)
			if !exists {
				break
			}
			l.start(r, ahead)
		}
	}
}

// reserved returns what a batch takes of the budget. The picks of an epoch's batch need not be given.
func (l *Loader) reserved(o Order, picks []pick) int {
	if len(picks) > 0 && picks[0].item != nil {
		return l.bytesOf(picks)
	}
	return l.batchBytes(o)
}

func (r *reader) asked() int {
	if r.isAsked {
		return 1
	}
	return 0
}

func (l *Loader) following(r *reader) (Request, bool) {
	last := r.next
	if len(r.queue) == 0 {
		return last, true
	}
	last.Order = r.queue[len(r.queue)-1].order
	return l.after(last)
}

func (l *Loader) start(r *reader, request Request) {
	b := &batch{order: request.Order, picks: request.picks, users: 1}
	if b.picks == nil {
		b.picks = l.picks(b.order)
	}
	b.samples = make([]sample, len(b.picks))
	b.ctx, b.cancel = context.WithCancel(l.ctx)
	r.queue = append(r.queue, b)
	l.used += l.reserved(b.order, b.picks)
	l.live++
}

func (l *Loader) shorten(r *reader, length int) {
	for len(r.queue) > length {
		last := len(r.queue) - 1
		r.queue[last].cancel()
		l.release(r.queue[last])
		r.queue = r.queue[:last]
	}
}

func (l *Loader) hold(b *batch) (release func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	b.users++
	return func() { l.locked(func() { l.release(b) }) }
}

func (l *Loader) release(b *batch) {
	b.users--
	if b.users > 0 {
		return
	}
	b.cancel()
	if b.buffer != nil {
		b.buffer.Release()
	}
	l.used -= l.reserved(b.order, b.picks)
	l.live--
}
