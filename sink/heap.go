package sink

import (
	"slices"
	"sync"
	"time"

	"github.com/streamd-io/streamd/tensor"
)

// maxSpare is how many unused allocations a pool keeps.
const maxSpare = 8

// heap is the memory of a pool that is not shared.
type heap struct {
	allocator tensor.Allocator
	keepsAll  bool // of the spare allocations

	mutex  sync.Mutex
	spare  []*allocation // the last is the likeliest to be in the processor's cache
	closed bool
}

type allocation struct {
	memory     []byte
	free       func()
	note       note
	spareSince time.Time
}

func (h *heap) take(size int) (a *allocation, err error) {
	if a := h.takeSpare(size); a != nil {
		return a, nil
	}
	a = &allocation{}
	a.memory, a.free, err = h.allocator.Allocate(size)
	return a, err
}

// takeSpare frees the oldest if none fits, so that allocations of an earlier size do not stay.
func (h *heap) takeSpare(size int) *allocation {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for i, a := range slices.Backward(h.spare) {
		if size <= len(a.memory) && len(a.memory) <= 2*size {
			h.spare = slices.Delete(h.spare, i, i+1)
			return a
		}
	}
	if len(h.spare) > 0 {
		h.spare[0].free()
		h.spare = slices.Delete(h.spare, 0, 1)
	}
	return nil
}

func (h *heap) giveBack(a *allocation) {
	h.mutex.Lock()
	isWanted := !h.closed && (h.keepsAll || len(h.spare) < maxSpare)
	if isWanted {
		a.spareSince = time.Now()
		h.spare = append(h.spare, a)
	}
	h.mutex.Unlock()
	if !isWanted {
		a.free()
	}
}

// shrink frees the allocations that have been spare since before a time.
func (h *heap) shrink(before time.Time) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for !h.keepsAll && len(h.spare) > 0 && h.spare[0].spareSince.Before(before) {
		h.spare[0].free()
		h.spare = slices.Delete(h.spare, 0, 1)
	}
}

// trim frees the spare allocations, and if it is to close, each later one as it comes back.
func (h *heap) trim(closing bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, a := range h.spare {
		a.free()
	}
	h.spare = nil
	h.closed = h.closed || closing
}
