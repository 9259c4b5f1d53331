package sink

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/shm"
)

// ring is shared memory whose slots are offered to the executor.
type ring struct {
	*shm.Ring
	slots []slotState

	twin      *plan.Exported // has the slots' data, if that is on the device
	twinBytes int            // for each slot
}

// slotState lasts for as long as a slot has its memory.
type slotState struct {
	isCopiedTo bool // the executor cannot write there
	note       note
}

// newRing returns one that has memory for its first message.
func (p *Pool) newRing(slots int, extent Extent) (*ring, error) {
	slotBytes := p.InFile(extent).bytes()
	admit := p.shared.checkRoom
	if p.optional {
		admit = p.shared.checkSpareRoom
	}
	if err := admit(shm.RingBytes(1, slotBytes)); err != nil {
		return nil, err
	}
	file, err := p.shared.newRing(slots, slotBytes)
	if err != nil {
		return nil, p.shared.explain(err, slotBytes)
	}
	r := &ring{Ring: file, slots: make([]slotState, slots)}
	r.Admit = admit
	if p.device == nil {
		r.Adopt = func(slot *shm.Slot) func() { return p.adopt(r, slot) }
		err = r.Reserve(1)
	} else if err = r.Fill(); err == nil {
		err = p.addTwin(r, extent)
	}
	if err != nil {
		r.Close()
		return nil, p.shared.explain(err, slotBytes)
	}
	return r, nil
}

// adopt also forgets what the slot held before it was given back, such as padding.
func (p *Pool) adopt(r *ring, slot *shm.Slot) (release func()) {
	release, err := p.heap.allocator.Adopt(slot.Memory)
	r.slots[slot.Index] = slotState{isCopiedTo: err != nil}
	if err == nil {
		return release
	}
	if slot.Index == 0 {
		p.log.Info("the device cannot write to shared memory, so tensors are copied there", "because", err)
	}
	return nil
}

// bursts bounds how fast the process takes slots for cameras' bursts. When a busy host has held up all its cameras at
// once, fresh memory for each would only make it busier.
var bursts = rate.NewLimiter(2, 8)

// Pace comes before the Lend for a camera's frame, which was filmed an interval after the last. In a burst it may wait
// some milliseconds for the readers of an earlier body, to use its slot.
func (p *Pool) Pace(interval time.Duration) {
	var left time.Duration
	p.mutex.Lock()
	if len(p.rings) > 0 {
		left = p.rings[0].GraceLeft(interval)
	}
	p.mutex.Unlock()
	if left > 0 && !bursts.Allow() {
		time.Sleep(left)
	}
}

// shrinkLater has a timer give memory back, since a camera that has fallen silent borrows nothing.
func (p *Pool) shrinkLater() {
	if p.shrinking == nil && !p.closed {
		p.shrinking = time.AfterFunc(shm.SpareFor/2, p.shrink)
	}
}

func (p *Pool) shrink() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		return
	}
	for _, r := range p.rings {
		r.Shrink()
	}
	p.heap.shrink(time.Now().Add(-shm.SpareFor))
	p.shrinking.Reset(shm.SpareFor / 2)
}
