package sink

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/tensor"
)

// maxSpare is how many unused buffers a pool keeps.
const maxSpare = 8

// Pool lends the buffers of one subject's messages.
type Pool struct {
	allocator tensor.Allocator
	shared    *SharedMemory
	log       *slog.Logger
	warning   rate.Sometimes

	sharing sync.Mutex
	ring    *ring

	mutex  sync.Mutex
	spare  []allocation // the last is the likeliest to be in the processor's cache
	closed bool
}

type allocation struct {
	memory []byte
	free   func()
	note   *note
}

// NewPool returns a pool whose buffers lie in shared memory, unless that is nil.
func NewPool(allocator tensor.Allocator, shared *SharedMemory, log *slog.Logger) *Pool {
	return &Pool{allocator: allocator, shared: shared, log: log, warning: rate.Sometimes{Interval: time.Minute}}
}

// Reserve makes sure that there is shared memory for messages of an extent.
func (p *Pool) Reserve(extent Extent) error {
	p.sharing.Lock()
	defer p.sharing.Unlock()
	if p.shared == nil || p.ring != nil && p.ring.slotBytes >= extent.bytes() {
		return nil
	}
	p.retireRing()
	var err error
	if p.ring, err = p.shared.newRing(extent.bytes()); err != nil {
		return err
	}
	if err := p.ring.offerTo(p.allocator); err != nil {
		p.log.Info("the device cannot write to shared memory, so tensors are copied there", "because", err)
	}
	return nil
}

// HasRoom reports whether a slot of its shared memory is free.
func (p *Pool) HasRoom() bool {
	p.sharing.Lock()
	defer p.sharing.Unlock()
	if p.ring == nil {
		return false
	}
	s := p.ring.take()
	if s != nil {
		s.giveBack()
	}
	return s != nil
}

func (p *Pool) retireRing() {
	if p.ring != nil {
		p.ring.release()
	}
	p.ring = nil
}

// Lend returns a buffer with one user.
func (p *Pool) Lend(extent Extent) (*Buffer, error) {
	if err := p.Reserve(extent); err != nil {
		return nil, err
	}
	if shared := p.lendSlot(extent, true); shared != nil {
		return shared, nil
	}
	a, err := p.allocate(extent.bytes())
	if err != nil {
		return nil, err
	}
	return p.buffer(extent, a.memory, a.note, func() { p.takeBack(a) }), nil
}

func (p *Pool) buffer(extent Extent, memory []byte, n *note, recycle func()) *Buffer {
	b := &Buffer{Extent: extent, memory: memory, note: n, pool: p, recycle: recycle}
	b.Hold()
	return b
}

func (p *Pool) lendForCopy(extent Extent) *Buffer { return p.lendSlot(extent, false) }

// lendSlot returns nil unless there is a free slot, in a ring that the executor can write to or cannot.
func (p *Pool) lendSlot(extent Extent, writable bool) *Buffer {
	p.sharing.Lock()
	defer p.sharing.Unlock()
	if p.ring == nil || p.ring.writable() != writable {
		return nil
	}
	s := p.ring.take()
	if s == nil {
		p.warning.Do(func() {
			p.log.Warn("every slot of shared memory is in use, so tensors go by fetch; have consumers let go of them sooner, or raise shm.slots")
		})
		return nil
	}
	b := p.buffer(extent, s.memory, &s.note, s.giveBack)
	b.slot = s
	return b
}

func (p *Pool) allocate(size int) (a allocation, err error) {
	p.mutex.Lock()
	if last := len(p.spare) - 1; last >= 0 {
		a, p.spare = p.spare[last], p.spare[:last]
	}
	p.mutex.Unlock()
	if len(a.memory) >= size {
		return a, nil
	}
	if a.free != nil {
		a.free()
	}
	a.note = &note{}
	a.memory, a.free, err = p.allocator.Allocate(size)
	return a, err
}

func (p *Pool) takeBack(a allocation) {
	p.mutex.Lock()
	wanted := !p.closed && len(p.spare) < maxSpare
	if wanted {
		p.spare = append(p.spare, a)
	}
	p.mutex.Unlock()
	if !wanted {
		a.free()
	}
}

// Close frees each buffer as soon as it has no user.
func (p *Pool) Close() {
	p.sharing.Lock()
	p.retireRing()
	p.sharing.Unlock()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, a := range p.spare {
		a.free()
	}
	p.spare, p.closed = nil, true
}
