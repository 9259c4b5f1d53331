package sink

import (
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/shm"
)

// LendFile is Lend for a pool that gives each buffer a file of its own. So memory is taken only when it is needed, and
// a file that a reader keeps can be left to it. Before the pool makes a file, it removes the idle ones beyond maxIdle.
func (p *Pool) LendFile(extent Extent, maxIdle int) (*Buffer, error) {
	r, slot := p.takeFile(extent, maxIdle)
	return p.fill(&Buffer{Extent: extent, slot: slot}, r)
}

func (p *Pool) takeFile(extent Extent, maxIdle int) (*ring, *shm.Slot) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for i, r := range slices.Backward(p.rings) {
		if r.SlotBytes != p.InFile(extent).bytes() || r.twinBytes != p.onDevice(extent) {
			continue
		}
		if slot, _ := r.Take(); slot != nil {
			p.rings = append(slices.Delete(p.rings, i, i+1), r)
			return r, slot
		}
	}
	if p.shared == nil || p.closed || time.Now().Before(p.retryAt) {
		return nil, nil
	}
	p.closeIdleRings(maxIdle)
	if err := p.addRing(1, extent); err != nil {
		p.warn("batches go by fetch, which is slower", "because", err)
		return nil, nil
	}
	r := p.rings[len(p.rings)-1]
	slot, _ := r.Take() // it has its memory
	return r, slot
}

func (p *Pool) closeIdleRings(keep int) {
	for i, r := range slices.Backward(p.rings) {
		if !r.IsIdle() {
			continue
		}
		keep--
		if keep < 0 {
			r.Close()
			p.rings = slices.Delete(p.rings, i, i+1)
		}
	}
}
