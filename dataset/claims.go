package dataset

import (
	"runtime"
	"slices"

	"github.com/streamd-io/streamd/internal/ceil"
)

// maxRunBatches bounds how many batches wait for one decoding, and so how many are made ahead for each worker.
const maxRunBatches = 32

// runLength returns how many of a video's per_video samples share a decoding. That is all of them if the budget holds
// so many for each worker. Otherwise they are parted evenly, since decoding again costs less than idle workers do.
func (d *Dataset) runLength(o Order) int {
	if d.Shuffle || d.PerVideo <= 1 {
		return 1
	}
	busy := min(d.workers(), runtime.GOMAXPROCS(0))
	room := d.PrefetchMiB << 20 / d.sampleBytes() / max(busy, 2) // one run is made while the last is taken
	room = max(min(room, maxRunBatches*o.BatchSize), 1)
	return ceil.Div(d.PerVideo, ceil.Div(d.PerVideo, room))
}

// usefulDepth is how many batches keep every worker busy, with some to spare for a slow one.
func (l *Loader) usefulDepth(o Order) int {
	const least = 4
	if l.inOrder() { // a batch may be one worker's
		return least + l.workers()
	}
	run := l.runLength(o)
	return least + (l.workers()*run+run-1)/o.BatchSize
}

// nextTask waits for picks of the batch that will be needed soonest, or returns nil once the loader has ended.
func (l *Loader) nextTask() *task {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for l.ctx.Err() == nil {
		if claims := l.mostUrgent(); claims != nil {
			for _, c := range claims {
				c.take()
			}
			return &task{claims: claims, maxIdleFiles: heldByReader * len(l.readers)}
		}
		l.changed.Wait()
	}
	return nil
}

// mostUrgent leaves a video for later while more of its samples are about to join a queue, unless one is waited for.
func (l *Loader) mostUrgent() (urgent []claim) {
	soonest := 0
	for _, r := range l.readers {
		i := slices.IndexFunc(r.queue, func(b *batch) bool { return b.claimed < len(b.picks) && !b.isDone })
		turn := i - r.asked()
		if i < 0 || urgent != nil && turn >= soonest {
			continue
		}
		if claims, mayGrow := l.claimsFrom(r.queue[i]); turn < 0 || !mayGrow {
			urgent, soonest = claims, turn
		}
	}
	return urgent
}

// claimsFrom returns a batch's next pick, with all that are to share its decoding.
func (l *Loader) claimsFrom(b *batch) (claims []claim, mayGrow bool) {
	it := l.unclaimedOf(b)[b.claimed]
	run := l.runLength(b.order)
	switch {
	case l.inOrder():
		return []claim{l.claimOf(b, it, len(b.picks))}, false
	case run == 1 || b.picks[b.claimed].item != nil:
		return []claim{l.claimOf(b, it, 1)}, false
	}
	sharing := []*batch{b}
	for _, r := range l.readers {
		for _, other := range r.queue {
			if other != b && !other.isDone && other.order.Epoch == b.order.Epoch && other.picks[0].item == nil {
				sharing = append(sharing, other)
			}
		}
	}
	slices.SortStableFunc(sharing[1:], func(a, b *batch) int { return a.order.Batch - b.order.Batch })
	for _, each := range sharing {
		if c := l.claimOf(each, it, run); c.places != nil {
			claims = append(claims, c)
			run -= len(c.places)
		}
	}
	return claims, run > 0 && l.isComing(it, b.order.Epoch)
}

// claimOf returns at most so many of a batch's picks of an item that no worker has.
func (l *Loader) claimOf(b *batch, it *item, most int) claim {
	c := claim{batch: b}
	unclaimed := l.unclaimedOf(b)
	for i := b.claimed; i < len(unclaimed) && len(c.places) < most; i++ {
		if unclaimed[i] == it {
			c.places = append(c.places, i)
		}
	}
	return c
}

func (l *Loader) unclaimedOf(b *batch) []*item {
	for _, p := range b.picks[len(b.unclaimed):] {
		it, _ := l.locate(p)
		b.unclaimed = append(b.unclaimed, it)
	}
	return b.unclaimed
}

// isComing reports whether the next batch that some reader's queue will get starts with a sample of an item.
func (l *Loader) isComing(it *item, epoch int) bool {
	return slices.ContainsFunc(l.readers, func(r *reader) bool {
		next, exists := l.following(r)
		if !exists || next.Every == 0 || next.Epoch != epoch {
			return false
		}
		next.Batch, next.BatchSize = next.Batch*next.BatchSize, 1
		return slices.ContainsFunc(l.picks(next.Order), func(p pick) bool {
			first, _ := l.locate(p)
			return first == it
		})
	})
}

func (c claim) take() {
	c.users++
	for _, i := range c.places {
		c.unclaimed[i] = nil
	}
	for c.claimed < len(c.picks) && c.unclaimed[c.claimed] == nil {
		c.claimed++
	}
}
