package chain

import (
	"sync"
	"time"
)

// reuse lets an output that publishes a camera's images make each in the buffer of the one before.
type reuse struct {
	// sending is held by the item that has the buffer. replacing is too, for as long as there is no snapshot.
	sending, replacing sync.Mutex
	played             time.Duration // of the last frame that had the buffer
}

// freeBuffer waits until the frame before has been sent, and takes its buffer from the snapshot. It leaves alone the
// outputs that are faster with several frames under way, and those whose snapshot has to wait for a model.
func (p *passes) freeBuffer(it *item) {
	const together = 2 // a file's first frames, of which a reader expects both
	_, onGPU := p.Executor.GPU()
	isSteady := it.frame.Live || !it.mustBeRead() && it.serial > together
	if !isSteady || onGPU || len(p.links) > 1 || p.Export || !p.Pipeline.EndsInImage() {
		return
	}
	p.latest.sending.Lock()
	it.isSending = true
	p.latest.replacing.Lock()
	it.owesSnapshot = p.latest.set(nil)
	if !it.owesSnapshot {
		p.latest.replacing.Unlock()
	}
	p.pool.Pace(it.frame.Played - p.latest.played)
	p.latest.played = it.frame.Played
}

// replaceSnapshot shows an image in place of the one that it has overwritten, without waiting for it to be sent.
func (it *item) replaceSnapshot(seq uint64) {
	if it.owesSnapshot {
		it.output.remember(it, seq)
		it.owesSnapshot = false
		it.output.latest.replacing.Unlock()
	}
}

// endReuse lets the next frame have the buffer.
func (it *item) endReuse() {
	if it.owesSnapshot {
		it.output.latest.replacing.Unlock()
	}
	if it.isSending {
		it.output.latest.sending.Unlock()
	}
	it.owesSnapshot, it.isSending = false, false
}
