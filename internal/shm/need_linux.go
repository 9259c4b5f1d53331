package shm

import (
	"cmp"
	"slices"
	"time"
)

const (
	// SpareFor is how long a slot keeps its memory after it was last written.
	SpareFor = 5 * time.Second
	// grace is how long even a quick reader may take to come for a body. It makes a burst take further slots.
	grace = 20 * time.Millisecond
)

// isSpare reports whether a slot has memory, and no reader is expected for its body. One may still hold that.
func (r *Ring) isSpare(s *Slot, now time.Time) bool {
	if !s.hasMemory || s.taken.Load() {
		return false
	}
	isOld := r.takes+1-s.take >= uint64(r.readers.depth()) && (!r.readers.exist || now.Sub(s.written) >= grace)
	return s.take == 0 || isOld
}

// GraceLeft returns how long it is until a slot is spare, if only its grace stands in the way and Take would grow the
// ring. A writer whose bodies are due at a shorter interval than the grace would never catch up, so it gets 0.
func (r *Ring) GraceLeft(interval time.Duration) time.Duration {
	now := r.now()
	r.readers.look(now)
	if !r.readers.exist || interval <= grace || r.Size() == len(r.slots) {
		return 0
	}
	var left time.Duration
	for i := range r.slots {
		s := &r.slots[i]
		if !r.isSpare(s, now.Add(grace)) {
			continue
		}
		if r.isSpare(s, now) {
			return 0
		}
		left = min(cmp.Or(left, grace), grace-now.Sub(s.written))
	}
	return left
}

// expireSpare prefers the first slots, so that the last ones fall out of use.
func (r *Ring) expireSpare(now time.Time) *Slot {
	for i := range r.slots {
		if s := &r.slots[i]; r.isSpare(s, now) && s.expire() {
			return s
		}
	}
	return nil
}

func (r *Ring) grow() (*Slot, error) {
	for i := range r.slots {
		s := &r.slots[i]
		if s.hasMemory {
			continue
		}
		if err := s.allocate(); err != nil {
			return nil, err
		}
		return s, nil
	}
	return nil, nil
}

func (r *Ring) expireOldest() *Slot {
	var slots []*Slot
	for i := range r.slots {
		if r.slots[i].hasMemory {
			slots = append(slots, &r.slots[i])
		}
	}
	slices.SortFunc(slots, func(a, b *Slot) int { return cmp.Compare(a.take, b.take) })
	if i := slices.IndexFunc(slots, (*Slot).expire); i >= 0 {
		return slots[i]
	}
	return nil
}

// Shrink gives back the memory of the slots that have been spare for a while, except that of the newest body.
func (r *Ring) Shrink() {
	now := r.now()
	r.readers.look(now)
	for i := range r.slots {
		s := &r.slots[i]
		if s.take != r.takes && r.isSpare(s, now) && now.Sub(s.written) >= SpareFor {
			s.free()
		}
	}
}

// Size returns how many slots have memory.
func (r *Ring) Size() (slots int) {
	for i := range r.slots {
		if r.slots[i].hasMemory {
			slots++
		}
	}
	return slots
}
