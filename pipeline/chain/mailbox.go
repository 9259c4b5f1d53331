package chain

import (
	"context"
	"sync"
	"time"
)

// mailbox holds the one frame that waits for an output's chain. One goroutine puts, and one takes.
type mailbox struct {
	mutex     sync.Mutex
	changed   sync.Cond
	item      *item
	closed    bool
	isAwaited bool // the chain is in wait, and has only to be scheduled to come for a frame
}

func newMailbox() *mailbox {
	m := &mailbox{}
	m.changed.L = &m.mutex
	return m
}

// put waits with a file's frame. A camera's takes the place of the one that is there, which is returned.
// It does not when the chain is idle, or a decoder that catches up on a busy core would lose frames for nothing.
// Nor does it before keptUntil, unless ctx ends.
func (m *mailbox) put(ctx context.Context, it *item, keptUntil time.Time) (replaced *item) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.item != nil && time.Now().Before(keptUntil) {
		m.awaitRoom(ctx, keptUntil)
	}
	for m.item != nil && (m.isAwaited || !it.frame.Live || !m.item.frame.Live) {
		m.changed.Wait()
	}
	replaced, m.item = m.item, it
	m.changed.Broadcast()
	return replaced
}

func (m *mailbox) awaitRoom(ctx context.Context, deadline time.Time) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	stop := context.AfterFunc(ctx, func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.changed.Broadcast()
	})
	defer stop()
	for m.item != nil && ctx.Err() == nil {
		m.changed.Wait()
	}
}

// wait returns once there is a frame to take, or there will be no more. It leaves the frame to be replaced.
func (m *mailbox) wait() (isLive, more bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.isAwaited = true
	for m.item == nil && !m.closed {
		m.changed.Wait()
	}
	m.isAwaited = false
	m.changed.Broadcast()
	return m.item != nil && m.item.frame.Live, m.item != nil
}

func (m *mailbox) take() *item {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	it := m.item
	m.item = nil
	m.changed.Broadcast()
	return it
}

func (m *mailbox) isFull() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.item != nil
}

func (m *mailbox) close() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.closed = true
	m.changed.Broadcast()
}
