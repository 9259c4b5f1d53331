package shm

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

var errNoRing = errors.New("the reference is not to a ring of streamd's")

// IsReadable reports whether this process can see a file, as it cannot from another host.
func IsReadable(path string) bool { return unix.Access(path, unix.R_OK) == nil }

// open returns a bare descriptor, since a finalizer would end a lock while its memory is still in use.
func open(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
}

// openChecked opens only a regular file, since opening a device may have effects, and returns only one with the magic.
func openChecked(path string, flags int) (descriptor int, size int64, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return 0, 0, errNoRing
	}
	descriptor, err = open(path, flags)
	if err != nil {
		return 0, 0, err
	}
	start := make([]byte, len(Magic))
	if !readAt(descriptor, start, 0) || string(start) != Magic {
		_ = unix.Close(descriptor)
		return 0, 0, errNoRing
	}
	return descriptor, info.Size(), nil
}

// readAt reports whether it has filled the buffer. A regular file gives less only at its end.
func readAt(descriptor int, buffer []byte, offset int64) bool {
	count, err := unix.Pread(descriptor, buffer, offset)
	return err == nil && count == len(buffer)
}

var copies = sync.Pool{New: func() any { return new([]byte) }}

// Copy reads a body from a detector's file. Were that mapped, its maker could end this process by shortening it.
// Calling release lets the copy's memory be used again.
func Copy(place Place, length int) (body []byte, release func(), err error) {
	descriptor, size, err := openChecked(place.Path, unix.O_NOFOLLOW)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(descriptor)
	if place.Offset+int64(length) > size {
		return nil, nil, errNoRing
	}
	buffer := copies.Get().(*[]byte)
	if len(*buffer) < length {
		*buffer = make([]byte, length)
	}
	body = (*buffer)[:length]
	generation := make([]byte, GenerationBytes)
	isWhole := readAt(descriptor, body, place.Offset) && readAt(descriptor, generation, place.Offset-GenerationBytes)
	if !isWhole || binary.LittleEndian.Uint64(generation) != place.Generation {
		return nil, nil, ErrExpired
	}
	return body, func() { copies.Put(buffer) }, nil
}

// Rings reads a daemon's bodies in place, and maps each file once. The zero Rings is ready for use.
type Rings struct {
	mutex  sync.Mutex
	mapped map[string]*mapping
}

type mapping struct {
	memory []byte
	users  int // the Rings, and each body that is held
}

// Hold returns a body that stays as it is until release is called. It locks the body against the writer, and only then
// looks whether it is still the one that is meant.
func (r *Rings) Hold(place Place, length int) (body []byte, release func(), err error) {
	descriptor, m, err := r.use(place.Path)
	if err != nil {
		return nil, nil, err
	}
	release = sync.OnceFunc(func() {
		_ = unix.Close(descriptor)
		r.mutex.Lock()
		defer r.mutex.Unlock()
		m.leave()
	})
	if place.Offset+int64(length) > int64(len(m.memory)) {
		release()
		return nil, nil, errNoRing
	}
	err = lock(descriptor, unix.F_RDLCK, place.Offset, int64(length))
	if err != nil || binary.LittleEndian.Uint64(m.memory[place.Offset-GenerationBytes:]) != place.Generation {
		release()
		return nil, nil, ErrExpired
	}
	return m.memory[place.Offset:][:length:length], release, nil
}

// use opens the file anew: locks do not count, so each body needs a description of its own.
func (r *Rings) use(path string) (descriptor int, m *mapping, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.mapped[path] == nil {
		if err := r.add(path); err != nil {
			return 0, nil, err
		}
	}
	descriptor, err = open(path, 0)
	if err != nil {
		return 0, nil, err
	}
	r.mapped[path].users++
	return descriptor, r.mapped[path], nil
}

func (r *Rings) add(path string) error {
	descriptor, size, err := openChecked(path, 0)
	if err != nil {
		return err
	}
	defer unix.Close(descriptor)
	memory, err := unix.Mmap(descriptor, 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	for old, m := range r.mapped { // a new ring often replaces one
		if !IsReadable(old) {
			m.leave()
			delete(r.mapped, old)
		}
	}
	if r.mapped == nil {
		r.mapped = map[string]*mapping{}
	}
	r.mapped[path] = &mapping{memory: memory, users: 1}
	return nil
}

func (m *mapping) leave() {
	m.users--
	if m.users == 0 {
		_ = unix.Munmap(m.memory)
	}
}

// Close unmaps each file once none of its bodies is held.
func (r *Rings) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, m := range r.mapped {
		m.leave()
	}
	r.mapped = nil
}
