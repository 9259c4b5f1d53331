package shm

import (
	"encoding/binary"
	"errors"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These ask the kernel what readers have done.

// watcher is one for the process, since a user may have only a few. Without it, every watch fails.
var watcher = sync.OnceValue(func() int {
	descriptor, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	return descriptor
})

// wasOpened reports whether a file has been opened since the last call, as it is by a reader for each body.
// A watch ends with its first event, so one that is still there has seen none. An error means that it cannot tell.
func wasOpened(path string) (bool, error) {
	_, err := unix.InotifyAddWatch(watcher(), path, unix.IN_OPEN|unix.IN_ONESHOT|unix.IN_MASK_CREATE)
	if errors.Is(err, unix.EEXIST) {
		return false, nil
	}
	var events [256]byte
	_, _ = unix.Read(watcher(), events[:]) // only to keep the queue short
	return true, err
}

// isTouched reports whether a page that was only allocated may have been read.
func isTouched(page *byte) bool {
	var state byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(page)), 1, uintptr(unsafe.Pointer(&state)))
	return errno != 0 || state&1 != 0
}

// pageMap has 64 bits for each page of the process. Without it, every read fails.
var pageMap = sync.OnceValue(func() int {
	descriptor, _ := open("/proc/self/pagemap", 0)
	return descriptor
})

// isMappedTwice reports whether a page that we have written is known to have been read through another mapping.
func isMappedTwice(page *byte) bool {
	const present, exclusive = 1 << 63, 1 << 56
	var entry [8]byte
	number := uintptr(unsafe.Pointer(page)) / uintptr(pageBytes)
	isRead := readAt(pageMap(), entry[:], int64(number)*int64(len(entry)))
	return isRead && binary.NativeEndian.Uint64(entry[:])&(present|exclusive) == present
}
