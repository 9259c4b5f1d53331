//go:build cuda

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"unsafe"

	"gorgonia.org/cu"
)

// buffers are pinned memory, its twin on the device, and room for results. They only grow, because freeing
// either kind of memory stops the whole device.
type buffers struct {
	staged  []byte
	input   deviceBuffer
	results [2]deviceBuffer
}

type deviceBuffer struct {
	address cu.DevicePtr
	size    int
}

func (b *deviceBuffer) reserve(size int) error {
	if size <= b.size {
		return nil
	}
	if err := b.free(); err != nil {
		return err
	}
	address, err := cu.MemAlloc(int64(size))
	if err != nil {
		return while(fmt.Sprintf("allocating %d bytes on the device", size), err)
	}
	*b = deviceBuffer{address, size}
	return nil
}

func (b *deviceBuffer) free() error {
	address := b.address
	*b = deviceBuffer{}
	if address == 0 {
		return nil
	}
	return while("freeing device memory", cu.MemFree(address))
}

func (b *buffers) hold(input int, results [2]int) bool {
	return input <= min(len(b.staged), b.input.size) && results[0] <= b.results[0].size && results[1] <= b.results[1].size
}

// reserve is grow for a caller that does not have the context.
func (b *buffers) reserve(c *primary, input int, results [2]int) error {
	if b.hold(input, results) {
		return nil
	}
	return c.do(func() error { return b.grow(input, results) })
}

func (b *buffers) grow(input int, results [2]int) (err error) {
	if input > len(b.staged) {
		const spare = 256 << 10 // a launch's tables, and a random pipeline's rows, change in size all the time
		outgrown := b.staged
		b.staged = nil
		if err := freePinned(outgrown); err != nil {
			return err
		}
		if b.staged, err = allocatePinned(input + spare); err != nil {
			return err
		}
	}
	return cmp.Or(b.input.reserve(len(b.staged)), b.results[0].reserve(results[0]), b.results[1].reserve(results[1]))
}

func (b *buffers) free() error {
	return errors.Join(freePinned(b.staged), b.input.free(), b.results[0].free(), b.results[1].free())
}

func (b *buffers) packer() *packer { return &packer{memory: b.staged, address: b.input.address} }

// upload queues a copy of the first bytes that are staged.
func (b *buffers) upload(size int, stream cu.Stream) error {
	if size == 0 {
		return nil
	}
	return while("uploading", cu.MemcpyHtoDAsync(b.input.address, unsafe.Pointer(&b.staged[0]), int64(size), stream))
}

func download(to []byte, result cu.DevicePtr, stream cu.Stream) error {
	return while("downloading a result", cu.MemcpyDtoHAsync(unsafe.Pointer(&to[0]), result, int64(len(to)), stream))
}

func (e *executor) Allocate(size int) (memory []byte, free func(), err error) {
	err = e.do(func() (err error) {
		memory, err = allocatePinned(size)
		return err
	})
	return memory, e.freeing(freePinned, memory), err
}

func (e *executor) Adopt(memory []byte) (release func(), err error) {
	return e.freeing(unpin, memory), e.do(func() error { return pin(memory) })
}

func (e *executor) freeing(free func([]byte) error, memory []byte) func() {
	return func() {
		if err := e.do(func() error { return free(memory) }); err != nil {
			slog.Debug("pinned memory was not freed", "cause", err)
		}
	}
}
