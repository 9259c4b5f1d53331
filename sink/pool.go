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

// Pool lends the buffers of one subject's messages, and keeps only the memory that those have lately needed.
// When it has no slot of shared memory, they go by fetch.
type Pool struct {
	heap     heap
	shared   *SharedMemory
	device   plan.DeviceMemory // that its tensors stay on, if they do
	optional bool              // its tensors may as well go inline, so it makes no fuss and leaves room for others
	log      *slog.Logger
	warnings rate.Sometimes
	problem  atomic.Pointer[error]

	mutex     sync.Mutex
	rings     []*ring // one for Lend. For LendFile, one for each buffer, and the latest used is last
	retryAt   time.Time
	shrinking *time.Timer // runs from the first Lend on
	closed    bool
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
	if cause := p.problem.Load(); cause != nil && !p.optional {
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

// Reserve makes sure that there is shared memory for one message of an extent.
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

// Lend returns a buffer with one user. It fails only if the executor has no memory.
func (p *Pool) Lend(extent Extent) (*Buffer, error) {
	r, slot := p.takeSlot(extent)
	return p.fill(&Buffer{Extent: extent, slot: slot, refer: p.shared != nil && !p.optional}, r)
}

func (p *Pool) takeSlot(extent Extent) (*ring, *shm.Slot) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.shrinkLater()
	if p.shared == nil || p.closed || time.Now().Before(p.retryAt) {
		return nil, nil
	}
	if err := p.reserve(extent); err != nil {
		p.warnOfNoRing(err)
		return nil, nil
	}
	slot, short := p.rings[0].Take()
	if short != nil {
		short = p.shared.explain(short, p.rings[0].SlotBytes)
	}
	p.problem.Store(nil)
	switch {
	case slot == nil && short != nil:
		p.problem.Store(new(short))
		p.warnOfNoRing(short)
	case short != nil:
		p.warn("shared memory cannot grow, so a reader that is late may miss tensors", "because", short)
	case slot == nil:
		const advice = "have consumers let go of them sooner, or raise shm.slots"
		p.warn("every slot of " + p.memoryName() + " is in use, so tensors go by fetch; " + advice)
	}
	return p.rings[0], slot
}

var noteInline sync.Once

func (p *Pool) warnOfNoRing(cause error) {
	if p.optional {
		const message = "tensors go to models inline, which costs more, since there is no shared memory for them"
		noteInline.Do(func() { slog.Info(message, "because", cause) })
	}
	p.warn("tensors go by fetch until there is "+p.memoryName()+" for them", "because", cause)
}

func (p *Pool) warn(message string, args ...any) {
	if !p.optional {
		p.warnings.Do(func() { p.log.Warn(message, args...) })
	}
}

// fill gives a new buffer its memory: its slot of a ring, if it has one that the executor can write to.
func (p *Pool) fill(b *Buffer, r *ring) (*Buffer, error) {
	b.Hold()
	b.ring = r
	if b.slot != nil && !r.slots[b.slot.Index].isCopiedTo {
		b.memory = b.slot.Memory
		b.note = &r.slots[b.slot.Index].note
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
	if p.shrinking != nil {
		p.shrinking.Stop()
	}
	p.problem.Store(nil)
	p.closeRings()
	p.heap.trim(true)
}
