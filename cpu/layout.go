//go:build amd64 || arm64

package cpu

// #include "pass.h"
import "C"

import (
	"unsafe"
)

const vectorBytes = C.MAX_VECTOR

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// pitchFor leaves room to write a vector past a row's end, and keeps rows off each other's cache sets.
func pitchFor(rowBytes int) int { return roundUp(rowBytes+1, 2*vectorBytes) + vectorBytes }

// block is memory that is aligned for the widest vector, and only grows.
type block []byte

// resize keeps the contents.
func (b *block) resize(size int) {
	if size > cap(*b) {
		memory := make([]byte, size+size/8+vectorBytes)
		memory = memory[-uintptr(unsafe.Pointer(unsafe.SliceData(memory)))%vectorBytes:][:0]
		*b = append(memory, *b...)
	}
	*b = (*b)[:size]
}

// layout places a pass's tables in a block of its own, and its scratch rows in one that passes share.
type layout struct {
	tables  block
	scratch int
}

func (l *layout) reserve(size int) C.size_t {
	at := l.scratch
	l.scratch += roundUp(size, vectorBytes)
	return C.size_t(at)
}

func put[T any](l *layout, table []T) C.size_t {
	var element T
	at, size := len(l.tables), len(table)*int(unsafe.Sizeof(element))
	l.tables.resize(at + roundUp(size, 2*vectorBytes)) // a kernel may take two vectors at a time
	copy(l.tables[at:], unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(table))), size))
	return C.size_t(at)
}

func flag(set bool) C.int32_t {
	if set {
		return 1
	}
	return 0
}
