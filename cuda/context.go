//go:build cuda

package cuda

/*
#cgo LDFLAGS: -lcuda
#include <cuda.h>

static CUresult download_stripes(void *to, CUdeviceptr from, size_t bytes, size_t pitch, size_t count, CUstream on) {
	const CUDA_MEMCPY2D copy = {
		.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = from, .srcPitch = pitch,
		.dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = to, .dstPitch = pitch, .WidthInBytes = bytes, .Height = count,
	};
	return cuMemcpy2DAsync(&copy, on);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
)

// primary is a device's primary context, which FFmpeg can share.
type primary struct {
	handle cu.CUContext
	lost   atomic.Pointer[error]
}

// do runs driver calls on a thread that has the context. If they fail it returns only once the device
// is idle, so that the caller's buffers are safe to reuse, and says whether the context has survived.
func (c *primary) do(calls func() error) error {
	if lost := c.lost.Load(); lost != nil {
		return *lost
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := while("entering the context", cu.SetCurrentContext(c.handle))
	if err == nil {
		defer func() { _ = cu.SetCurrentContext(cu.CUContext{}) }()
		err = calls()
		if err == nil {
			return nil
		}
		// A poisoned context fails every call, which is surer than a list of error codes.
		if cu.Synchronize() == nil {
			return fmt.Errorf("CUDA: %w", err)
		}
	}
	lost := fmt.Errorf("CUDA: %w; %w", err, plan.ErrDeviceLost)
	c.lost.CompareAndSwap(nil, &lost)
	return *c.lost.Load()
}

// while adds what was being done, and gives the driver's name to an error that gorgonia.org/cu has named its own way.
func while(doing string, err error) error {
	if err == nil {
		return nil
	}
	if code := cu.Success; errors.As(err, &code) {
		err = check(C.CUresult(code))
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// check is for the calls that gorgonia.org/cu lacks.
func check(result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	var name *C.char
	if C.cuGetErrorName(result, &name) != C.CUDA_SUCCESS {
		return fmt.Errorf("CUDA error %d", result)
	}
	return errors.New(C.GoString(name))
}

// handle returns the driver's own handle, which is all that such a value of gorgonia.org/cu holds.
func handle[H any, W cu.Stream | cu.Function](wrapped W) H { return *(*H)(unsafe.Pointer(&wrapped)) }

// downloadStripes queues a copy of count runs of bytes, which start a pitch apart on both sides.
func downloadStripes(to []byte, from cu.DevicePtr, bytes, pitch, count int, stream cu.Stream) error {
	result := C.download_stripes(unsafe.Pointer(&to[0]), C.CUdeviceptr(from),
		C.size_t(bytes), C.size_t(pitch), C.size_t(count), handle[C.CUstream](stream))
	return while("downloading a result", check(result))
}

// Only pinned memory is copied while the device computes.
func allocatePinned(size int) ([]byte, error) {
	var memory unsafe.Pointer
	if err := check(C.cuMemHostAlloc(&memory, C.size_t(size), 0)); err != nil {
		return nil, fmt.Errorf("pinning %d bytes: %w", size, err)
	}
	return unsafe.Slice((*byte)(memory), size), nil
}

func pin(memory []byte) error {
	result := C.cuMemHostRegister(unsafe.Pointer(&memory[0]), C.size_t(len(memory)), 0)
	return while("pinning shared memory", check(result))
}

func unpin(memory []byte) error {
	return while("unpinning shared memory", check(C.cuMemHostUnregister(unsafe.Pointer(&memory[0]))))
}

func freePinned(memory []byte) error {
	if memory == nil {
		return nil
	}
	return while("freeing pinned memory", cu.MemFreeHost(unsafe.Pointer(&memory[0])))
}
