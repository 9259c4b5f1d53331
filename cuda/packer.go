//go:build cuda

package cuda

// #include "pass.h"
import "C"

import (
	"bytes"
	"hash/maphash"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/ceil"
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

func roundUp(size int) int { return ceil.Div(size, alignment) * alignment }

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
