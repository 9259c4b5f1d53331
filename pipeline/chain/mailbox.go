package chain

import "sync"

// mailbox holds the one frame that waits for an output's chain. One goroutine puts, and one takes.
type mailbox struct {
	mutex   sync.Mutex
	changed sync.Cond
	item    *item
	closed  bool
}

func newMailbox() *mailbox {
	m := &mailbox{}
	m.changed.L = &m.mutex
	return m
}

// put waits with a file's frame. A camera's takes the place of the one that is there, which is returned.
func (m *mailbox) put(it *item) (replaced *item) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for m.item != nil && (!it.frame.Live || !m.item.frame.Live) {
		m.changed.Wait()
	}
	replaced, m.item = m.item, it
	m.changed.Broadcast()
	return replaced
}

// wait returns once there is a frame to take, or there will be no more. It leaves the frame to be replaced.
func (m *mailbox) wait() (isLive, more bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for m.item == nil && !m.closed {
		m.changed.Wait()
	}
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
