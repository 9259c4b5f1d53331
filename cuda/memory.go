//go:build cuda

package cuda

/*
#include <cuda.h>

static void *as_pointer(CUdeviceptr address) { return (void *)address; }
*/
import "C"

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/ceil"
	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// The driver cuts smaller allocations from blocks of this size, and a handle opens the whole block.
const exportedMultiple = 2 << 20

// lentMemory is the device memory that others hold as slices. With unified addressing, the host has nothing at
// those addresses.
type lentMemory struct {
	mutex    sync.RWMutex
	blocks   []deviceBuffer // by address
	exported atomic.Int32
	// refusal is why the driver shares no memory at all. Trying again would free memory, and so stall every stream.
	refusal atomic.Pointer[error]
}

func addressOf(memory []byte) cu.DevicePtr {
	return cu.DevicePtr(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}

func (l *lentMemory) find(address cu.DevicePtr) (place int, isStart bool) {
	compare := func(b deviceBuffer, address cu.DevicePtr) int { return cmp.Compare(b.address, address) }
	return slices.BinarySearchFunc(l.blocks, address, compare)
}

func (l *lentMemory) IsOnDevice(memory []byte) bool {
	l.mutex.RLock()
	defer l.mutex.RUnlock()
	address := addressOf(memory)
	place, isStart := l.find(address)
	isWithin := place > 0 && int(address-l.blocks[place-1].address) < l.blocks[place-1].size
	return len(memory) > 0 && (isStart || isWithin)
}

func (l *lentMemory) add(block deviceBuffer) (remove func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	place, _ := l.find(block.address)
	l.blocks = slices.Insert(l.blocks, place, block)
	return func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		place, _ := l.find(block.address)
		l.blocks = slices.Delete(l.blocks, place, place+1)
	}
}

func (l *lentMemory) AwaitReaders(ctx context.Context) {
	for l.exported.Load() > 0 && ctx.Err() == nil {
		grace.Sleep(ctx, 10*time.Millisecond)
	}
}

func (e *executor) allocateOnDevice(size int) (memory []byte, free func(), err error) {
	var block deviceBuffer
	// A want of memory leaves no work queued, and so is no reason for do to wait for the whole device.
	lost := e.do(func() error {
		err = block.reserve(size)
		return nil
	})
	if err = cmp.Or(lost, err); err != nil {
		return nil, nil, err
	}
	memory = unsafe.Slice((*byte)(C.as_pointer(C.CUdeviceptr(block.address))), size)
	remove := e.add(block)
	return memory, func() {
		remove()
		if err := e.do(block.free); err != nil {
			slog.Debug("device memory was not freed", "cause", err)
		}
	}, nil
}

type deviceAllocator struct{ *executor }

func (e *executor) OnDevice() tensor.Allocator { return deviceAllocator{e} }

func (a deviceAllocator) Allocate(size int) (memory []byte, free func(), err error) {
	if memory, free, err = a.allocateOnDevice(size); err != nil {
		return a.executor.Allocate(size)
	}
	return memory, free, nil
}

func (e *executor) Export(size int) (*plan.Exported, error) {
	if refusal := e.refusal.Load(); refusal != nil {
		return nil, *refusal
	}
	memory, free, err := e.allocateOnDevice(ceil.Div(size, exportedMultiple) * exportedMultiple)
	if err != nil {
		return nil, err
	}
	var handle C.CUipcMemHandle
	var uuid C.CUuuid // since each process numbers the GPUs in its own way
	err = e.do(func() error {
		if err := check(C.cuDeviceGetUuid_v2(&uuid, C.CUdevice(e.device))); err != nil {
			return while("asking for the GPU's UUID", err)
		}
		result := C.cuIpcGetMemHandle(&handle, C.CUdeviceptr(addressOf(memory)))
		err := while("sharing the GPU's memory with other processes", check(result))
		if err != nil && result != C.CUDA_ERROR_OUT_OF_MEMORY {
			e.refusal.Store(&err)
		}
		return err
	})
	if err != nil {
		free()
		return nil, err
	}
	e.exported.Add(1)
	id := C.GoBytes(unsafe.Pointer(&uuid), C.sizeof_CUuuid)
	return &plan.Exported{
		Memory: memory[:size],
		GPU:    fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		Handle: hex.EncodeToString(C.GoBytes(unsafe.Pointer(&handle), C.sizeof_CUipcMemHandle)),
		Free: func() {
			free()
			e.exported.Add(-1)
		},
	}, nil
}
