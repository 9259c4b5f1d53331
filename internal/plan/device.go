package plan

import (
	"context"
	"slices"

	"github.com/streamd-io/streamd/tensor"
)

// DeviceMemory is an Executor whose results can stay on its device.
//
// Memory there is a []byte at the device's address, so it is cut up and given to a Job like any other. But the host
// must not touch its bytes: whatever may lie there is read through OnHost, and written through Copy.
type DeviceMemory interface {
	// OnDevice returns an allocator of such memory, which gives the host's when the device has no more.
	OnDevice() tensor.Allocator
	IsOnDevice(memory []byte) bool
	// Export returns such memory that other processes can open.
	Export(size int) (*Exported, error)
	// AwaitReaders returns once all that was exported has been freed, or ctx has ended.
	AwaitReaders(ctx context.Context)
	// Move makes some moves in order, and returns once they are done. Any goroutine may call it.
	Move([]Move) error
}

// Exported is memory on a device, and what another process needs to open it.
type Exported struct {
	Memory      []byte
	GPU, Handle string
	// Free must wait until no other process has it open.
	Free func()
}

// Move copies From to the start of To, which if they overlap must begin first. With no From it fills To with zeros.
type Move struct{ To, From []byte }

// IsOnDevice reports whether some of an executor's memory is out of the host's reach.
func IsOnDevice(executor tensor.Allocator, memory []byte) bool {
	device, has := executor.(DeviceMemory)
	return has && device.IsOnDevice(memory)
}

// Copy makes moves within an executor's memory, wherever that lies.
func Copy(executor tensor.Allocator, moves ...Move) error {
	needsDevice := func(m Move) bool { return IsOnDevice(executor, m.To) || IsOnDevice(executor, m.From) }
	if slices.ContainsFunc(moves, needsDevice) {
		return executor.(DeviceMemory).Move(moves)
	}
	for _, m := range moves {
		m.OnHost()
	}
	return nil
}

// OnHost makes a move of which neither side is on a device.
func (m Move) OnHost() {
	if m.From == nil {
		clear(m.To)
	}
	copy(m.To, m.From)
}

// OnHost returns some of an executor's memory, or a copy if it is on the device.
func OnHost(executor tensor.Allocator, memory []byte) ([]byte, error) {
	if !IsOnDevice(executor, memory) {
		return memory, nil
	}
	downloaded := make([]byte, len(memory))
	return downloaded, Copy(executor, Move{To: downloaded, From: memory})
}
