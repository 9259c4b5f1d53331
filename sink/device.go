package sink

import (
	"fmt"
	"log/slog"
	"sync"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

// The values of the key transport, beside inline.
const (
	BySharedMemory = "shm"
	ByDevice       = "cuda"
)

var noteNoDevice = sync.OnceFunc(func() {
	slog.Info("there is no GPU in use, so tensors with transport: cuda travel by shared memory")
})

// NewPoolFor returns the pool of a transport. That of ByDevice is one of shared memory whose slots have only the
// headers, and each ring has a twin on the device for the data. With no such device, it is an ordinary one.
func NewPoolFor(transport string, allocator tensor.Allocator, shared *SharedMemory, log *slog.Logger) *Pool {
	if transport != BySharedMemory && transport != ByDevice {
		shared = nil
	}
	p := NewPool(allocator, shared, log)
	if transport == ByDevice && shared != nil {
		if p.device, _ = allocator.(plan.DeviceMemory); p.device == nil {
			noteNoDevice()
		}
	}
	return p
}

// Beside returns a pool of buffers that are never sent, but are copied to or from this one's and so lie where they do.
func (p *Pool) Beside() *Pool {
	if p.device == nil {
		return NewPool(p.heap.allocator, nil, p.log)
	}
	return NewPool(p.device.OnDevice(), nil, p.log)
}

func (p *Pool) memoryName() string {
	if p.device != nil {
		return "GPU memory"
	}
	return "shared memory"
}

// InFile returns the part of an extent that takes shared memory.
func (p *Pool) InFile(e Extent) Extent {
	if p.device != nil {
		return e.WithData(0)
	}
	return e
}

// onDevice returns the bytes that an extent takes of a ring's twin.
func (p *Pool) onDevice(e Extent) int { return e.bytes() - p.InFile(e).bytes() }

// addTwin gives a new ring its memory on the device. That is one allocation, so such a ring never grows or shrinks.
func (p *Pool) addTwin(r *ring, extent Extent) (err error) {
	r.twinBytes = p.onDevice(extent)
	r.twin, err = p.device.Export(len(r.slots) * r.twinBytes)
	if err != nil {
		return fmt.Errorf("%w; set transport to shm, or if the GPU is full, lower shm.slots or prefetch_mib", err)
	}
	r.AfterReaders = r.twin.Free
	return nil
}

// twinSlot is where a buffer's data lies on the device.
type twinSlot struct {
	wire.DevicePlace
	memory    []byte
	allocator tensor.Allocator
}

func (p *Pool) twinOf(r *ring, slot int) *twinSlot {
	offset := slot * r.twinBytes
	place := wire.DevicePlace{GPU: r.twin.GPU, Handle: r.twin.Handle, DataOffset: offset}
	return &twinSlot{place, r.twin.Memory[offset:][:r.twinBytes], p.heap.allocator}
}

// body returns the part of a body that follows a header.
func (t *twinSlot) body(headerLength, size int) *wire.DeviceData {
	data := &wire.DeviceData{DevicePlace: t.DevicePlace, Size: size}
	data.HeaderLength = headerLength
	data.Download = func(to []byte, offset int) error {
		return plan.Copy(t.allocator, plan.Move{To: to, From: t.memory[offset:][:len(to)]})
	}
	return data
}
