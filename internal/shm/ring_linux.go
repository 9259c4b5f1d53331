package shm

import (
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Ring is a mapped file of slots that are written in turn. A reader locks a body and then checks its generation;
// the writer skips what is locked, and clears the generation before it writes. So no reader sees a torn body.
type Ring struct {
	Memory    []byte // the whole file
	SlotBytes int
	// BeforeUnmap, if set, is called when the last user has left.
	BeforeUnmap func()
	// AfterReaders, if set, is called once the file is gone and no reader has a lock on it. Nobody waits for those.
	AfterReaders func()

	file  *File
	slots []Slot
	next  int
	users atomic.Int32 // the maker, and whoever has taken or keeps a slot
}

// Slot is the room for one body.
type Slot struct {
	Index  int
	Memory []byte

	ring       *Ring
	offset     int64
	generation []byte // of its last body
	taken      atomic.Bool
	kept       atomic.Int32
	drop       func() // asks whoever keeps that body to let go
}

// RingBytes returns how much of its folder a ring takes.
func RingBytes(slots, slotBytes int) int { return headerBytes + slots*slotBytes }

// NewRing returns a ring that has all its memory, so that writing to it can never raise SIGBUS.
func NewRing(folder string, access Access, slots, slotBytes int) (*Ring, error) {
	file, err := create(folder, Suffix, access)
	if err != nil {
		return nil, err
	}
	memory, err := file.allocate(RingBytes(slots, slotBytes))
	if err != nil {
		file.Remove()
		return nil, err
	}
	binary.LittleEndian.PutUint64(memory[slotBytesAt:], uint64(slotBytes))
	r := &Ring{Memory: memory, SlotBytes: slotBytes, file: file, slots: make([]Slot, slots)}
	for i := range r.slots {
		offset := headerBytes + i*slotBytes
		r.slots[i] = Slot{Index: i, Memory: memory[offset:][:slotBytes], ring: r, offset: int64(offset)}
	}
	r.users.Add(1)
	return r, nil
}

func (f *File) allocate(size int) ([]byte, error) {
	descriptor := int(f.file.Fd())
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(descriptor, 0, 0, int64(size))
	}
	if err != nil {
		return nil, err
	}
	// Populating now keeps a crowd of cameras from paying for their pages all at once, while their frames queue up.
	return unix.Mmap(descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
}

// Take returns the next slot that nobody is using, or nil. It never waits. One goroutine at a time may call it.
func (r *Ring) Take() *Slot {
	for range r.slots {
		s := &r.slots[r.next]
		r.next = (r.next + 1) % len(r.slots)
		if s.expire() {
			s.taken.Store(true)
			r.users.Add(1)
			return s
		}
	}
	return nil
}

// IsIdle reports whether no slot is taken or kept. Readers may still hold some.
func (r *Ring) IsIdle() bool { return r.users.Load() == 1 }

// Close removes the file once no slot is taken or kept. Readers keep the bodies that they hold.
func (r *Ring) Close() { r.leave() }

func (r *Ring) leave() {
	if r.users.Add(-1) > 0 {
		return
	}
	if r.BeforeUnmap != nil {
		r.BeforeUnmap()
	}
	_ = unix.Munmap(r.Memory)
	if r.AfterReaders == nil {
		r.file.Remove()
		return
	}
	_ = remove(r.file.file.Name()) // what is left counts as abandoned
	r.endAfterReaders()
}

// endAfterReaders asks again and again, since a lock that is waited for takes a thread. A reader that comes later
// finds the file gone.
func (r *Ring) endAfterReaders() {
	const toTheEnd, interval = 0, 50 * time.Millisecond
	if err := r.file.lock(unix.F_WRLCK, readersByte, toTheEnd); err != nil {
		time.AfterFunc(interval, r.endAfterReaders)
		return
	}
	_ = r.file.file.Close()
	r.AfterReaders()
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
	_ = s.ring.file.lock(unix.F_UNLCK, s.offset, len(s.Memory))
	if s.drop != nil {
		s.drop()
	}
	return s.kept.Load() == 0 // or else a piece of it is being sent
}

// Stamp marks the body that starts at an offset in the slot as finished. Its generation goes just before it.
func (s *Slot) Stamp(start int) Place {
	place := s.ring.file.nextPlace(s.offset + int64(start))
	s.generation = s.Memory[start-GenerationBytes : start]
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
