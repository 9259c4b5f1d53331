package shm

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Slot is the room for one body.
type Slot struct {
	Index  int
	Memory []byte

	ring      *Ring
	offset    int64
	hasMemory bool
	release   func() // ends its adoption
	lastStart int    // the furthest that a body has started in it
	taken     atomic.Bool
	kept      atomic.Int32

	// These are of its last body.
	take       uint64 // the ring's count when it was taken
	written    time.Time
	generation []byte
	drop       func() // asks whoever keeps it to let go
	isProbe    bool

	probe uint64 // the take of the expired probe whose page is being watched, or 0
}

func (s *Slot) allocate() error {
	if s.hasMemory {
		return nil
	}
	r, size := s.ring, stride(len(s.Memory))
	if r.Admit != nil {
		if err := r.Admit(size); err != nil {
			return err
		}
	}
	// A call that fails takes away every untouched page in its range, and a late reader may still look at the probe's.
	if err := r.file.allocate(s.offset-int64(pageBytes), pageBytes); err != nil {
		return err
	}
	if err := r.file.allocate(s.offset, size-pageBytes); err != nil {
		return err
	}
	_ = unix.Madvise(s.Memory, unix.MADV_POPULATE_WRITE) // which only costs less than a fault for each page
	s.hasMemory = true
	if r.Adopt != nil {
		s.release = r.Adopt(s)
	}
	return nil
}

// free leaves the pages that have held a generation. A late reader looks there, and in a folder in memory even
// reading a hole takes a page, or raises SIGBUS if there is none.
func (s *Slot) free() {
	if !s.expire() {
		return
	}
	s.disown()
	s.hasMemory, s.generation = false, nil
	head := wholePages(s.lastStart)
	_ = s.ring.file.punch(s.offset+int64(head), wholePages(len(s.Memory))-head) // at worst the memory stays
}

func (s *Slot) disown() {
	if s.release != nil {
		s.release()
		s.release = nil
	}
}

// expire ends the slot's last body, and reports whether it may now be written.
func (s *Slot) expire() bool {
	if s.taken.Load() {
		return false
	}
	if err := s.ring.file.lock(unix.F_WRLCK, s.offset, len(s.Memory)); err != nil {
		return false
	}
	clear(s.generation)
	s.generation = nil
	if s.drop != nil {
		s.drop()
		s.drop = nil
	}
	if s.isProbe && s.watchProbe() != nil {
		return false // the lock stays, and keeps readers from the page that is missing
	}
	_ = s.ring.file.lock(unix.F_UNLCK, s.offset, len(s.Memory))
	return s.kept.Load() == 0 // or else a piece of it is being sent
}

// Stamp marks the body that starts at an offset in the slot as finished. Its generation goes just before it.
// Only a probe may start at 0.
func (s *Slot) Stamp(start int) Place {
	place := s.ring.file.nextPlace(s.offset + int64(start))
	s.lastStart, s.written = max(s.lastStart, start), s.ring.now()
	s.generation = s.ring.memory[place.Offset-GenerationBytes : place.Offset]
	binary.LittleEndian.PutUint64(s.generation, place.Generation)
	return place
}

// Keep leaves a taken slot's body as it is until release is called. When the slot's turn comes, drop asks for that.
func (s *Slot) Keep(drop func()) (release func()) {
	s.drop = drop
	s.kept.Add(1)
	s.ring.users.Add(1)
	return func() {
		s.kept.Add(-1)
		s.ring.leave()
	}
}

// GiveBack lets the slot be taken again. Its body can be read until then.
func (s *Slot) GiveBack() {
	s.taken.Store(false)
	s.ring.leave()
}
