//go:build cuda

package cuda

// #include "pass.h"
import "C"

import (
	"bytes"
	"hash/maphash"
	"unsafe"

	"gorgonia.org/cu"
)

const alignment = 256

var tableSeed = maphash.MakeSeed()

// packer fills pinned memory, and knows the address that one copy will take it to.
type packer struct {
	memory  []byte
	address cu.DevicePtr
	used    int
	// known, if set, has where each table starts by its hash, so that none is packed twice.
	known map[uint64]int
}

func roundUp(size int) int { return divideUp(size, alignment) * alignment }

func bytesOf[T any](table []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(table))), len(table)*int(unsafe.Sizeof(element)))
}

func room[T any](table []T) int { return roundUp(len(bytesOf(table))) }

// pack adds a table, and returns where it will be.
func pack[T any](p *packer, table []T) cu.DevicePtr {
	data := bytesOf(table)
	_, isWritten := any(table).([]C.Pass) // a kernel sums into it
	if p.known == nil || isWritten || len(data) == 0 {
		return p.add(data)
	}
	hash := maphash.Bytes(tableSeed, data)
	if at, has := p.known[hash]; has && bytes.HasPrefix(p.memory[at:p.used], data) {
		return p.address + cu.DevicePtr(at)
	}
	p.known[hash] = p.used
	return p.add(data)
}

func (p *packer) add(data []byte) cu.DevicePtr {
	at := p.used
	p.used += roundUp(len(data))
	copy(p.memory[at:p.used], data)
	return p.address + cu.DevicePtr(at)
}

// resident is the tables that a slot has on the device. They would be most of what a frame of NVDEC's sends over the
// bus, and seldom change. So each launch adds only its new ones, until the room is full and all are forgotten.
type resident struct {
	packer
	uploaded int
}

// makeRoom is for at most so many more bytes.
func (r *resident) makeRoom(b *buffers, size int) error {
	if r.known != nil && r.used+size <= len(r.memory) {
		return nil
	}
	r.forget()
	if len(b.staged) < 2*size {
		size *= 4 // which seldom has to grow again
	}
	if err := b.grow(size, [2]int{}); err != nil {
		return err
	}
	r.packer = *b.packer()
	r.known = map[uint64]int{}
	return nil
}

func (r *resident) forget() { *r = resident{} }

func (r *resident) uploadNew(stream cu.Stream) error {
	start, size := r.uploaded, r.used-r.uploaded
	if size == 0 {
		return nil
	}
	r.uploaded = r.used
	to, from := r.address+cu.DevicePtr(start), unsafe.Pointer(&r.memory[start])
	return while("uploading", cu.MemcpyHtoDAsync(to, from, int64(size), stream))
}
