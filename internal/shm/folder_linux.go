package shm

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Free returns how many bytes a folder has room for, and its size, which is 0 if it states none.
func Free(folder string) (free, size int) {
	var status unix.Statfs_t
	if err := unix.Statfs(folder, &status); err != nil {
		return 0, 0
	}
	return int(status.Bavail) * int(status.Bsize), int(status.Blocks) * int(status.Bsize)
}

// RemoveAbandoned removes the files with a suffix whose makers have died, and returns their paths.
func RemoveAbandoned(folder, suffix string) (removed []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if !entry.Type().IsRegular() || !isNamed(path, suffix) || !isAbandoned(path) {
			continue
		}
		if err := remove(path); err == nil {
			removed = append(removed, path)
		}
	}
	return removed, err
}

// RemoveOpen is for a daemon that is about to exit without having removed its files.
func RemoveOpen() {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		path, _ := os.Readlink(descriptor)
		if isNamed(path, Suffix) {
			_ = remove(path) // the next start removes what is left
		}
	}
}

func isNamed(path, suffix string) bool {
	return strings.HasPrefix(filepath.Base(path), prefix) && strings.HasSuffix(path, suffix)
}

// isAbandoned spares an empty file while it is new, since a file is locked only just before it has a size.
func isAbandoned(path string) bool {
	const newFor = 10 * time.Second
	descriptor, err := open(path, 0)
	if err != nil {
		return false
	}
	defer unix.Close(descriptor)
	var status unix.Stat_t
	if err := unix.Fstat(descriptor, &status); err != nil {
		return false
	}
	if status.Size == 0 && time.Since(time.Unix(status.Mtim.Unix())) < newFor {
		return false
	}
	firstByte := unix.Flock_t{Type: unix.F_RDLCK, Len: 1}
	err = unix.FcntlFlock(uintptr(descriptor), unix.F_OFD_GETLK, &firstByte)
	return err == nil && firstByte.Type == unix.F_UNLCK
}

// remove also frees each slot that no reader holds. Otherwise one idle reader's mapping would keep all the memory, and
// leave none for the next ring. The file keeps its size, and a freed slot's generation reads as zero.
func remove(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return os.Remove(path)
	}
	defer file.Close()
	var field [8]byte
	_, _ = file.ReadAt(field[:], slotBytesAt) // a file of replies has no slots
	slotBytes := int64(binary.LittleEndian.Uint64(field[:]))
	size, _ := file.Seek(0, io.SeekEnd)
	descriptor := int(file.Fd())
	for offset := int64(wholePages(headerBytes)); slotBytes > 0 && slotBytes <= size-offset; offset += slotBytes {
		if err := lock(descriptor, unix.F_WRLCK, offset, slotBytes); err == nil {
			_ = fallocate(file, punchHole, offset, slotBytes)
		}
	}
	return os.Remove(path)
}
