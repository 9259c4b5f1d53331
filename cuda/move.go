//go:build cuda

package cuda

// #include <cuda.h>
import "C"

import (
	"cmp"
	"slices"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
)

// moveChunk is how much goes through a slot's buffers at a time.
const moveChunk = 2 << 20

func (e *executor) Move(moves []plan.Move) error {
	s := <-e.idleSide
	defer func() { e.idleSide <- s }()
	return e.do(func() error {
		for _, m := range moves {
			if err := e.move(s, m); err != nil {
				return err
			}
		}
		return s.drain()
	})
}

func (e *executor) move(s *slot, m plan.Move) error {
	toDevice, fromDevice := e.IsOnDevice(m.To), e.IsOnDevice(m.From)
	to, from := addressOf(m.To), addressOf(m.From)
	switch overlaps := to <= from && int(from-to) < len(m.From); {
	case !toDevice && !fromDevice:
		m.OnHost()
		return nil
	case m.From == nil:
		result := C.cuMemsetD8Async(C.CUdeviceptr(to), 0, C.size_t(len(m.To)), handle[C.CUstream](s.stream))
		return while("clearing device memory", check(result))
	case toDevice && fromDevice && !overlaps:
		return copyOnDevice(to, from, len(m.To[:len(m.From)]), s.stream)
	}
	if err := s.grow(moveChunk, [2]int{}); err != nil {
		return err
	}
	rest := m.To
	for chunk := range slices.Chunk(m.From, moveChunk) {
		if err := s.moveThrough(rest[:len(chunk)], chunk, toDevice, fromDevice); err != nil {
			return err
		}
		rest = rest[len(chunk):]
	}
	return nil
}

// moveThrough copies by way of its buffers, since the host's side may not be pinned and the device's may overlap.
func (s *slot) moveThrough(to, from []byte, toDevice, fromDevice bool) error {
	size, between := len(from), s.input.address
	switch {
	case !toDevice:
		if err := cmp.Or(download(s.staged[:size], addressOf(from), s.stream), s.drain()); err != nil {
			return err
		}
		copy(to, s.staged[:size])
		return nil
	case !fromDevice:
		copy(s.staged, from)
		return cmp.Or(s.upload(size, s.stream), copyOnDevice(addressOf(to), between, size, s.stream), s.drain())
	default:
		return cmp.Or(
			copyOnDevice(between, addressOf(from), size, s.stream), copyOnDevice(addressOf(to), between, size, s.stream))
	}
}

// drain waits for all that has been queued.
func (s *slot) drain() error {
	if err := s.finish(); err != nil {
		return err
	}
	return s.wait()
}

func copyOnDevice(to, from cu.DevicePtr, size int, stream cu.Stream) error {
	result := C.cuMemcpyDtoDAsync(C.CUdeviceptr(to), C.CUdeviceptr(from), C.size_t(size), handle[C.CUstream](stream))
	return while("copying within the device", check(result))
}
