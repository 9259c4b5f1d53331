package sink

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/shm"
	"github.com/streamd-io/streamd/tensor"
)

// retryInterval is how long a pool that could not make a ring waits before it tries again.
const retryInterval = time.Second

// Pool lends the buffers of one subject's messages. When it has no slot of shared memory, they go by fetch.
type Pool struct {
	heap     heap
	shared   *SharedMemory
	device   plan.DeviceMemory // that its tensors stay on, if they do
	log      *slog.Logger
	warnings rate.Sometimes
	problem  atomic.Pointer[error]

	mutex   sync.Mutex
	rings   []*ring // one for Lend. For LendFile, one for each buffer, and the latest used is last
	retryAt time.Time
	closed  bool
}

// ring is shared memory that has been offered to the executor.
type ring struct {
	*shm.Ring
	writable bool   // by the executor
	notes    []note // by slot

	twin      *plan.Exported // has the slots' data, if that is on the device
	twinBytes int            // for each slot
}

// NewPool returns a pool whose buffers lie in shared memory, unless that is nil.
func NewPool(allocator tensor.Allocator, shared *SharedMemory, log *slog.Logger) *Pool {
	p := &Pool{heap: heap{allocator: allocator}, shared: shared, log: log}
	p.warnings.Interval = time.Minute
	return p
}

// KeepSpares has a new pool keep as many buffers as were ever lent at once.
func (p *Pool) KeepSpares() { p.heap.keepsAll = true }

// Problem returns why the pool has no shared memory and what to do about it, for as long as that lasts, or else nil.
func (p *Pool) Problem() error {
	if cause := p.problem.Load(); cause != nil {
		return fmt.Errorf("tensors go by fetch: %w", *cause)
	}
	return nil
}

// Slots returns how many buffers of shared memory the pool can lend at once, or 0 if it has no such memory.
func (p *Pool) Slots() int {
	if p.shared == nil {
		return 0
	}
	return p.shared.Slots
}

// Reserve makes sure that there is shared memory for messages of an extent.
func (p *Pool) Reserve(extent Extent) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	err := p.reserve(extent)
	if err != nil && p.device != nil { // other programs take a GPU's memory and give it back, so Lend tries again
		p.warnOfNoRing(err)
		return nil
	}
	return err
}

func (p *Pool) reserve(extent Extent) error {
	if p.shared == nil || p.closed || len(p.rings) > 0 && p.fits(p.rings[0], extent) {
		return nil
	}
	if p.device != nil && len(p.rings) > 0 { // or a header and data that grow in turn would each undo the other's room
		extent = Extent{header: max(extent.header, p.rings[0].SlotBytes), data: max(extent.data, p.rings[0].twinBytes)}
	}
	p.closeRings()
	return p.addRing(p.shared.Slots, extent)
}

func (p *Pool) fits(r *ring, extent Extent) bool {
	return r.SlotBytes >= p.InFile(extent).bytes() && r.twinBytes >= p.onDevice(extent)
}

func (p *Pool) addRing(slots int, extent Extent) error {
	made, err := p.newRing(slots, extent)
	if err != nil {
		p.problem.Store(&err)
		p.retryAt = time.Now().Add(retryInterval)
		return err
	}
	p.problem.Store(nil)
	p.retryAt = time.Time{}
	p.rings = append(p.rings, made)
	return nil
}

func (p *Pool) newRing(slots int, extent Extent) (*ring, error) {
	file, err := p.shared.newRing(slots, p.InFile(extent).bytes())
	if err != nil {
		return nil, err
	}
	r := &ring{Ring: file, notes: make([]note, slots)}
	if p.device != nil {
		return r, p.addTwin(r, extent)
	}
	if release, err := p.heap.allocator.Adopt(r.Memory); err == nil {
		r.writable, r.BeforeUnmap = true, release
	} else {
		p.log.Info("the device cannot write to shared memory, so tensors are copied there", "because", err)
	}
	return r, nil
}

// Lend returns a buffer with one user. It fails only if the executor has no memory.
func (p *Pool) Lend(extent Extent) (*Buffer, error) {
	r, slot := p.takeSlot(extent)
	return p.fill(&Buffer{Extent: extent, slot: slot, refer: p.shared != nil}, r)
}

func (p *Pool) takeSlot(extent Extent) (*ring, *shm.Slot) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.shared == nil || p.closed || time.Now().Before(p.retryAt) {
		return nil, nil
	}
	if err := p.reserve(extent); err != nil {
		p.warnOfNoRing(err)
		return nil, nil
	}
	slot := p.rings[0].Take()
	if slot == nil {
		const advice = "have consumers let go of them sooner, or raise shm.slots"
		p.warn("every slot of " + p.memoryName() + " is in use, so tensors go by fetch; " + advice)
	}
	return p.rings[0], slot
}

func (p *Pool) warnOfNoRing(cause error) {
	p.warn("tensors go by fetch until there is "+p.memoryName()+" for them", "because", cause)
}

func (p *Pool) warn(message string, args ...any) {
	p.warnings.Do(func() { p.log.Warn(message, args...) })
}

// fill gives a new buffer its memory: its slot of a ring, if it has one that the executor can write to.
func (p *Pool) fill(b *Buffer, r *ring) (*Buffer, error) {
	b.Hold()
	if b.slot != nil && r.writable {
		b.memory = b.slot.Memory
		b.note = &r.notes[b.slot.Index]
		if r.twin != nil {
			b.twin = p.twinOf(r, b.slot.Index)
		}
		return b, nil
	}
	a, err := p.heap.take(b.bytes())
	if err != nil {
		b.Release()
		return nil, err
	}
	b.memory = a.memory
	b.note = &a.note
	b.recycle = func() { p.heap.giveBack(a) }
	return b, nil
}

func (p *Pool) closeRings() {
	for _, r := range p.rings {
		r.Close()
	}
	p.rings = nil
}

// Trim frees the memory that has no user.
func (p *Pool) Trim() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.closeIdleRings(0)
	p.heap.trim(false)
}

// Close frees each buffer as soon as it has no user.
func (p *Pool) Close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.closed = true
	p.problem.Store(nil)
	p.closeRings()
	p.heap.trim(true)
}
