package sink

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	ringPrefix, ringSuffix = "streamd-", ".ring"
	// ringHeader holds the magic and the size of a slot. Its first byte is locked for as long as the ring's daemon lives.
	ringHeader  = 4096
	slotBytesAt = 16
)

// Prepare removes the rings of daemons that have died, and checks that there is room for one of each extent.
func (s *SharedMemory) Prepare(extents []Extent) error {
	entries, err := os.ReadDir(s.Folder)
	if err != nil {
		return fmt.Errorf("shm.folder: %w", err)
	}
	for _, entry := range entries {
		path := filepath.Join(s.Folder, entry.Name())
		isRing := entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), ringPrefix) && strings.HasSuffix(path, ringSuffix)
		if isRing && wire.IsAbandoned(path) && removeRing(path) == nil {
			slog.Info("removed the shared memory of a daemon that has died", "path", path)
		}
	}
	needed := 0
	for _, extent := range extents {
		needed += s.ringBytes(extent.bytes())
	}
	if free := s.free(); free >= 0 && free < needed {
		return s.tooSmall(needed)
	}
	return nil
}

// removeRing also frees each slot that no reader holds. Otherwise one idle reader's mapping would keep all the
// memory, and leave none for the next daemon. A freed slot's generation reads as zero, which is no body's.
func removeRing(path string) error {
	file, openErr := os.OpenFile(path, os.O_RDWR, 0)
	if openErr != nil {
		return os.Remove(path)
	}
	defer file.Close()
	var field [8]byte
	_, _ = file.ReadAt(field[:], slotBytesAt)
	size, _ := file.Seek(0, io.SeekEnd)
	slotBytes, descriptor := int64(binary.LittleEndian.Uint64(field[:])), int(file.Fd())
	for offset := int64(ringHeader); slotBytes > 0 && slotBytes <= size-offset; offset += slotBytes {
		if wire.Lock(descriptor, unix.F_WRLCK, offset, slotBytes) == nil {
			_ = unix.Fallocate(descriptor, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, slotBytes)
		}
	}
	return os.Remove(path)
}

func (s *SharedMemory) ringBytes(slotBytes int) int { return ringHeader + s.Slots*slotBytes }

// free returns -1 if the folder states no limit.
func (s *SharedMemory) free() int {
	var status unix.Statfs_t
	if unix.Statfs(s.Folder, &status) != nil || status.Blocks == 0 {
		return -1
	}
	return int(status.Bavail) * int(status.Bsize)
}

func (s *SharedMemory) tooSmall(needed int) error {
	const mebibyte = 1 << 20
	return fmt.Errorf("shared memory needs %d MiB in %s, which has %d MiB free; enlarge it (Docker: --shm-size), lower shm.slots, or set shm.folder",
		(needed+mebibyte-1)/mebibyte, s.Folder, max(s.free(), 0)/mebibyte)
}

// create returns a file that has all its memory, so that writing to it can never raise SIGBUS.
func (s *SharedMemory) create(size int) (*os.File, []byte, error) {
	file, err := os.OpenFile(filepath.Join(s.Folder, ringPrefix+rand.Text()+ringSuffix), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, nil, fmt.Errorf("shm.folder: %w", err)
	}
	var memory []byte
	descriptor := int(file.Fd())
	if err = cmp.Or(wire.Lock(descriptor, unix.F_WRLCK, 0, 1), file.Chown(-1, s.groupID), file.Chmod(s.permissions)); err == nil {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Fallocate(descriptor, 0, 0, int64(size))
		}
	}
	if err == nil {
		memory, err = unix.Mmap(descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err == nil {
		copy(memory, wire.RingMagic)
		return file, memory, nil
	}
	_, _ = os.Remove(file.Name()), file.Close()
	if errors.Is(err, unix.ENOSPC) {
		return nil, nil, s.tooSmall(size)
	}
	return nil, nil, fmt.Errorf("making %d bytes of shared memory in %s: %w", size, s.Folder, err)
}
