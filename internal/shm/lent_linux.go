package shm

import (
	"encoding/binary"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// keepMapped is how long a detector's file stays mapped with no reply in use. Its maker may have removed it.
const keepMapped = 2 * time.Second

// CanMap reports whether this process can read a ring in place, and sees the lock of its maker, as only one on the
// same host does. A ring's name is random, so no other file can be taken for it.
func (r *Rings) CanMap(path string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.mapped[path] != nil || isNamed(path, Suffix) && isRegular(path) && !isAbandoned(path) && r.add(path) == nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// lentFiles has the detectors' files that are mapped, by path.
var lentFiles = struct {
	sync.Mutex
	mapped map[string]*lentFile
}{mapped: map[string]*lentFile{}}

type lentFile struct {
	mapping
	expiry *time.Timer
}

// Borrow reads a detector's reply in place. The detector leaves it alone until release has cleared its generation.
// Whoever shortens a mapped file ends this process, so it takes only a file of its own user, who could do that anyway.
func Borrow(place Place, length int) (body []byte, release func(), err error) {
	if place.Offset != headerBytes || !strings.HasSuffix(place.Path, ReplySuffix) {
		return nil, nil, errNoRing
	}
	lentFiles.Lock()
	defer lentFiles.Unlock()
	f := lentFiles.mapped[place.Path]
	if f == nil || len(f.memory) < headerBytes+length {
		if f, err = mapLent(place.Path, headerBytes+length); err != nil {
			return nil, nil, err
		}
	}
	f.expiry.Reset(keepMapped)
	generation := f.memory[headerBytes-GenerationBytes : headerBytes]
	if binary.LittleEndian.Uint64(generation) != place.Generation {
		return nil, nil, ErrExpired
	}
	f.users++
	return f.memory[headerBytes:][:length:length], sync.OnceFunc(func() {
		lentFiles.Lock()
		defer lentFiles.Unlock()
		clear(generation)
		f.leave()
	}), nil
}

func mapLent(path string, size int) (*lentFile, error) {
	descriptor, fileSize, err := openChecked(path, unix.O_NOFOLLOW|unix.O_RDWR)
	if err != nil {
		return nil, err
	}
	defer unix.Close(descriptor)
	var status unix.Stat_t
	if err := unix.Fstat(descriptor, &status); err != nil {
		return nil, err
	}
	const blockBytes = 512
	hasHoles := status.Blocks*blockBytes < fileSize // reading one takes room, and raises SIGBUS if there is none
	if int(status.Uid) != os.Geteuid() || fileSize < int64(size) || hasHoles {
		return nil, errNoRing
	}
	memory, err := unix.Mmap(descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	f := &lentFile{mapping: mapping{memory: memory, users: 1}}
	unmap := sync.OnceFunc(f.leave) // a timer that is reset just as it fires does so twice
	f.expiry = time.AfterFunc(keepMapped, func() {
		lentFiles.Lock()
		defer lentFiles.Unlock()
		if lentFiles.mapped[path] == f {
			delete(lentFiles.mapped, path)
		}
		unmap()
	})
	lentFiles.mapped[path] = f
	return f, nil
}
