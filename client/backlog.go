package client

import (
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	maxWaiting      = 1 << 18
	maxWaitingBytes = 1 << 30
	resultsLifetime = 30 * time.Second
)

// entry is a message that waits for its reader. Unless it has been read, well or not, it is still as it came.
type entry struct {
	*nats.Msg
	read    *Message
	err     error
	size    int
	flow    *flow
	arrived time.Time
}

func newEntry(message *nats.Msg) *entry {
	return &entry{Msg: message, size: len(message.Data), arrived: time.Now()}
}

func (e *entry) release() {
	if e.read != nil {
		e.read.Release()
	}
}

// The queues of a backlog. When there is no room they give way in this order. Only the first grows too old.
const (
	results = iota
	events
	files
)

// slot is the place of a subject's newest message. One that is pinned does not give way to the next.
type slot struct {
	subject  string
	isPinned bool
}

// backlog has the newest frame of each subject, and everything else in order. It tells of each entry that it drops.
type backlog struct {
	onReplaced func()
	onLost     func(*entry)

	newest       map[slot]*entry
	turns        []slot
	queues       [files + 1][]*entry
	count, bytes int
	tookNewest   bool
}

func (b *backlog) replace(e *entry, isPinned bool) {
	key := slot{e.Subject, isPinned}
	if before := b.newest[key]; before != nil {
		b.forget(before)
		b.onReplaced()
	} else {
		b.turns = append(b.turns, key)
	}
	b.newest[key] = e
	b.note(e)
}

func (b *backlog) append(queue int, e *entry) {
	b.queues[queue] = append(b.queues[queue], e)
	b.note(e)
}

// take returns nil if nothing waits. Frames and the rest take turns, so that a long queue starves no camera.
func (b *backlog) take() *entry {
	b.trim()
	oldest := -1
	for i, queue := range b.queues {
		if len(queue) > 0 && (oldest < 0 || queue[0].arrived.Before(b.queues[oldest][0].arrived)) {
			oldest = i
		}
	}
	b.tookNewest = len(b.turns) > 0 && (oldest < 0 || !b.tookNewest)
	switch {
	case b.tookNewest:
		return b.takeNewest()
	case oldest >= 0:
		return b.shift(oldest)
	default:
		return nil
	}
}

func (b *backlog) clear() {
	for e := b.take(); e != nil; e = b.take() {
		e.release()
	}
}

func (b *backlog) takeNewest() *entry {
	e := b.newest[b.turns[0]]
	delete(b.newest, b.turns[0])
	b.turns = b.turns[1:]
	return b.forget(e)
}

func (b *backlog) shift(queue int) *entry {
	e := b.queues[queue][0]
	b.queues[queue][0] = nil
	b.queues[queue] = b.queues[queue][1:]
	return b.forget(e)
}

func (b *backlog) note(e *entry) {
	b.count++
	b.bytes += e.size
	b.trim()
}

func (b *backlog) forget(e *entry) *entry {
	b.count--
	b.bytes -= e.size
	return e
}

func (b *backlog) trim() {
	for len(b.queues[results]) > 0 && time.Since(b.queues[results][0].arrived) > resultsLifetime {
		b.onLost(b.shift(results))
	}
	for b.count > maxWaiting || b.count > 1 && b.bytes > maxWaitingBytes {
		if queue := slices.IndexFunc(b.queues[:], func(q []*entry) bool { return len(q) > 0 }); queue >= 0 {
			b.onLost(b.shift(queue))
		} else {
			b.takeNewest()
			b.onReplaced()
		}
	}
}
