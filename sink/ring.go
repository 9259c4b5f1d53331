package sink

import (
	"encoding/binary"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

// ring is a file of slots that are written in turn. A reader locks a body and then checks its generation;
// the writer skips what is locked, and clears the generation before it writes. So no reader sees a torn body.
type ring struct {
	file       *os.File
	memory     []byte
	slotBytes  int
	slots      []slot
	next       int
	generation atomic.Uint64
	users      atomic.Int32 // the pool, and whoever has a slot
	disown     func()       // undoes the executor's adoption, if it did adopt the memory
}

type slot struct {
	ring       *ring
	offset     int64
	memory     []byte
	generation []byte // of its last body
	note       note
	lent, kept atomic.Int32
	drop       func() // ends the keeping of that body for those who fetch it
}

func (s *SharedMemory) newRing(slotBytes int) (*ring, error) {
	file, memory, err := s.create(s.ringBytes(slotBytes))
	if err != nil {
		return nil, err
	}
	binary.LittleEndian.PutUint64(memory[slotBytesAt:], uint64(slotBytes))
	r := &ring{file: file, memory: memory, slotBytes: slotBytes, slots: make([]slot, s.Slots)}
	for i := range r.slots {
		offset := ringHeader + i*slotBytes
		r.slots[i] = slot{ring: r, offset: int64(offset), memory: memory[offset:][:slotBytes], drop: func() {}}
	}
	r.users.Add(1)
	return r, nil
}

func (r *ring) offerTo(allocator tensor.Allocator) error {
	disown, err := allocator.Adopt(r.memory)
	if err == nil {
		r.disown = disown
	}
	return err
}

func (r *ring) writable() bool { return r.disown != nil }

// take returns the next slot that nobody is using, or nil. It never waits.
func (r *ring) take() *slot {
	for range r.slots {
		s := &r.slots[r.next]
		if r.next = (r.next + 1) % len(r.slots); s.claim() {
			r.users.Add(1)
			return s
		}
	}
	return nil
}

func (s *slot) claim() bool {
	file, length := int(s.ring.file.Fd()), int64(len(s.memory))
	if s.lent.Load() > 0 || wire.Lock(file, unix.F_WRLCK, s.offset, length) != nil {
		return false
	}
	clear(s.generation)
	_ = wire.Lock(file, unix.F_UNLCK, s.offset, length)
	if s.drop(); s.kept.Load() > 0 { // a piece of it is being sent
		return false
	}
	s.lent.Add(1)
	return true
}

func (s *slot) giveBack() {
	s.lent.Add(-1)
	s.ring.release()
}

// stamp marks the body that starts at an offset in the slot as finished.
func (s *slot) stamp(start int) *wire.Place {
	place := &wire.Place{Path: s.ring.file.Name(), Offset: s.offset + int64(start), Generation: s.ring.generation.Add(1)}
	s.generation = s.memory[start-wire.GenerationBytes : start]
	binary.LittleEndian.PutUint64(s.generation, place.Generation)
	return place
}

// keep is a wire.Body's Hold.
func (s *slot) keep(drop func()) (release func()) {
	s.drop = drop
	s.kept.Add(1)
	s.ring.users.Add(1)
	return func() {
		s.kept.Add(-1)
		s.ring.release()
	}
}

// release removes the file with its last user. Readers keep the bodies that they hold.
func (r *ring) release() {
	if r.users.Add(-1) > 0 {
		return
	}
	if r.disown != nil {
		r.disown()
	}
	_, _, _ = unix.Munmap(r.memory), removeRing(r.file.Name()), r.file.Close()
}
