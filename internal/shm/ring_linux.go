package shm

import (
	"encoding/binary"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

var pageBytes = os.Getpagesize()

// Ring is a mapped file of slots. A reader locks a body and then checks its generation; the writer skips what is
// locked, and clears the generation before it writes. So no reader sees a torn body.
//
// The file has its full size from the start, since readers map it once. But a slot has memory only while it is needed,
// and is written only then, so that a full folder can never raise SIGBUS. One goroutine at a time may call Take,
// Reserve and Shrink.
type Ring struct {
	SlotBytes int
	// Admit, if set, may refuse a slot its memory.
	Admit func(bytes int) error
	// Adopt, if set, is called when a slot has got its memory, and release before it loses that.
	Adopt func(*Slot) (release func())
	// AfterReaders, if set, is called once the file is gone and no reader has a lock on it. Nobody waits for those.
	AfterReaders func()

	file    *File
	memory  []byte
	slots   []Slot
	users   atomic.Int32 // the maker, and whoever has taken or keeps a slot
	takes   uint64
	readers readers
	now     func() time.Time
}

func wholePages(size int) int { return (size + pageBytes - 1) / pageBytes * pageBytes }

// stride has a page for the probe, and then the slot.
func stride(slotBytes int) int { return pageBytes + wholePages(slotBytes) }

// RingBytes returns how much of its folder a ring takes while so many slots have memory.
func RingBytes(slots, slotBytes int) int { return wholePages(headerBytes) + slots*stride(slotBytes) }

// NewRing returns a ring that can grow to so many slots. None has memory yet.
func NewRing(folder string, access Access, slots, slotBytes int) (*Ring, error) {
	file, err := create(folder, Suffix, access)
	if err != nil {
		return nil, err
	}
	memory, err := file.mapSparse(RingBytes(slots, slotBytes) + slots*gap(slotBytes))
	if err != nil {
		file.Remove()
		return nil, err
	}
	// The first page has memory, since the magic was written there.
	binary.LittleEndian.PutUint64(memory[slotBytesAt:], uint64(stride(slotBytes)+gap(slotBytes)))
	r := &Ring{SlotBytes: slotBytes, file: file, memory: memory, slots: make([]Slot, slots), now: time.Now}
	for i := range r.slots {
		offset := RingBytes(i, slotBytes) + i*gap(slotBytes) + pageBytes
		r.slots[i] = Slot{Index: i, Memory: memory[offset:][:slotBytes], ring: r, offset: int64(offset)}
	}
	r.readers.start(file.file.Name(), slots)
	r.users.Add(1)
	return r, nil
}

// Reserve gives the first so many slots their memory.
func (r *Ring) Reserve(slots int) error {
	for i := range slots {
		if err := r.slots[i].allocate(); err != nil {
			return err
		}
	}
	return nil
}

// Fill gives every slot its memory for good. They are then written in turn.
func (r *Ring) Fill() error {
	r.readers.assumeLate()
	return r.Reserve(len(r.slots))
}

// Take returns a slot that nobody is using, or nil. It never waits. It prefers one whose body no reader is likely to
// come for, then a new one, and then the oldest. If the ring should have grown and could not, short says why.
func (r *Ring) Take() (s *Slot, short error) {
	now := r.now()
	r.readers.look(now)
	r.readers.countUnread()
	r.checkProbes(now)
	s = r.expireSpare(now)
	if s == nil {
		s, short = r.grow()
	}
	if s == nil {
		s = r.expireOldest()
	}
	if s == nil {
		return nil, short
	}
	r.takes++
	s.take, s.written = r.takes, now
	s.isProbe = r.readers.wantsProbe(r.takes)
	if s.isProbe {
		s.probe = 0 // it is we who touch the page now
	}
	s.taken.Store(true)
	r.users.Add(1)
	return s, short
}

// IsIdle reports whether no slot is taken or kept. Readers may still hold some.
func (r *Ring) IsIdle() bool { return r.users.Load() == 1 }

// Close removes the file once no slot is taken or kept. Readers keep the bodies that they hold.
func (r *Ring) Close() { r.leave() }

func (r *Ring) leave() {
	if r.users.Add(-1) > 0 {
		return
	}
	for i := range r.slots {
		r.slots[i].disown()
	}
	_ = unix.Munmap(r.memory)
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
