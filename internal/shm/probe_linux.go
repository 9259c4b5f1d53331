package shm

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A reader that comes too late for a body tells nobody. All that it does is read the generation. So now and then a body
// is a probe, whose generation has a page to itself. When the probe expires, that page is replaced by one that is
// allocated but untouched, and the kernel says when somebody has read it.

// IsProbe reports whether the body of a taken slot should start at 0.
func (s *Slot) IsProbe() bool { return s.isProbe }

// watchProbe needs the slot's lock, since its page is missing for a moment.
func (s *Slot) watchProbe() error {
	file, page := s.ring.file, s.offset-int64(pageBytes)
	_ = file.punch(page, pageBytes) // a failure leaves the page touched
	if err := file.allocate(page, pageBytes); err != nil {
		return err
	}
	s.isProbe, s.probe = false, s.take
	if s.isProbeTouched() { // this kernel or folder cannot tell
		s.ring.readers.isBlind = true
	}
	return nil
}

func (s *Slot) isProbeTouched() bool {
	var state byte
	page := &s.ring.memory[s.offset-int64(pageBytes)]
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(page)), 1, uintptr(unsafe.Pointer(&state)))
	return errno != 0 || state&1 != 0
}

// checkProbes learns how late a reader has come. A probe is watched until no ring could have kept it.
func (r *Ring) checkProbes(now time.Time) {
	for i := range r.slots {
		s := &r.slots[i]
		if s.probe == 0 {
			continue
		}
		later := int(r.takes - s.probe)
		isTouched := s.isProbeTouched()
		if isTouched {
			r.readers.noteLate(later, now)
		}
		if isTouched || later >= len(r.slots) {
			s.probe = 0
		}
	}
}

// NoteFetch tells the ring that a reader has asked over NATS for the body of a generation, in time or not.
// Any goroutine may call it.
func (r *Ring) NoteFetch(generation uint64) {
	needed := int64(r.file.generation.Load()-generation) + 2 // the next may be being written already
	if needed > r.readers.fetched.Load() {
		r.readers.fetched.Store(needed)
	}
}
