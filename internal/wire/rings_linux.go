package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Rings maps each file of shared memory once. The zero Rings is ready for use.
type Rings struct {
	mutex  sync.Mutex
	mapped map[string]*mapping
}

type mapping struct {
	memory []byte
	users  int // the Rings, and each body that is held
}

var errNoRing = errors.New("the reference is not to a ring of streamd's")

// Lock takes or gives up a lock of one open file description, without waiting.
func Lock(file int, kind int16, offset, length int64) error {
	return unix.FcntlFlock(uintptr(file), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: offset, Len: length})
}

// Descriptors are bare, since a finalizer would end a lock while its memory is still in use.
func open(path string) (int, error) {
	return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
}

// hold locks a body against the writer, and only then looks whether it is still the one that is meant.
func (r *Rings) hold(ref Reference) (body []byte, release func(), err error) {
	m, err := r.use(ref.Path)
	if err != nil {
		return nil, nil, err
	}
	file, err := open(ref.Path) // locks do not count, so each needs a description of its own
	release = sync.OnceFunc(func() {
		_ = unix.Close(file)
		r.mutex.Lock()
		defer r.mutex.Unlock()
		m.leave()
	})
	switch {
	case err != nil:
	case ref.Offset+int64(ref.Length) > int64(len(m.memory)):
		err = errNoRing
	case Lock(file, unix.F_RDLCK, ref.Offset, int64(ref.Length)) != nil,
		binary.LittleEndian.Uint64(m.memory[ref.Offset-GenerationBytes:]) != ref.Generation:
		err = ErrExpired
	default:
		return m.memory[ref.Offset:][:ref.Length:ref.Length], release, nil
	}
	release()
	return nil, nil, err
}

func (r *Rings) use(path string) (*mapping, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.mapped[path] == nil {
		memory, err := mapRing(path)
		if err != nil {
			return nil, err
		}
		r.forget(func(path string) bool { _, err := os.Stat(path); return err != nil }) // a new ring often replaces one
		if r.mapped == nil {
			r.mapped = map[string]*mapping{}
		}
		r.mapped[path] = &mapping{memory, 1}
	}
	r.mapped[path].users++
	return r.mapped[path], nil
}

func mapRing(path string) ([]byte, error) {
	var status unix.Stat_t
	if err := unix.Stat(path, &status); err != nil || status.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, errNoRing
	}
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(file)
	start := make([]byte, len(RingMagic))
	if _, err := unix.Read(file, start); err != nil || !bytes.Equal(start, []byte(RingMagic)) {
		return nil, errNoRing
	}
	return unix.Mmap(file, 0, int(status.Size), unix.PROT_READ, unix.MAP_SHARED)
}

func (m *mapping) leave() {
	if m.users--; m.users == 0 {
		_ = unix.Munmap(m.memory)
	}
}

func (r *Rings) forget(which func(path string) bool) {
	maps.DeleteFunc(r.mapped, func(path string, m *mapping) bool {
		gone := which(path)
		if gone {
			m.leave()
		}
		return gone
	})
}

// Close unmaps each file once none of its bodies is held.
func (r *Rings) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.forget(func(string) bool { return true })
}
