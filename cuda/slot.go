//go:build cuda

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
)

// slot has all that one frame needs on its way through the device. Slots have streams of their own,
// so one frame uploads while another computes and a third downloads.
type slot struct {
	stream cu.Stream
	done   cu.Event
	// staged holds the descriptions of the passes and then the frame, so that one copy uploads both.
	staged  []byte
	used    int
	input   deviceBuffer
	results [2]deviceBuffer // passes write them in turn
}

// deviceBuffer only grows, because freeing device memory stops the whole device.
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
		return fmt.Errorf("allocating %d bytes on the device: %w", size, err)
	}
	*b = deviceBuffer{address, size}
	return nil
}

func (b *deviceBuffer) free() error {
	address := b.address
	if *b = (deviceBuffer{}); address == 0 {
		return nil
	}
	return while("freeing device memory", cu.MemFree(address))
}

func (s *slot) open() (err error) {
	if s.stream, err = cu.MakeStream(cu.NonBlocking); err != nil {
		return while("creating a stream", err)
	}
	s.done, err = cu.MakeEvent(cu.BlockingSyncEvent | cu.DisableTiming) // otherwise the wait spins
	return while("creating an event", err)
}

func (s *slot) close() error {
	err := errors.Join(freePinned(s.staged), s.input.free(), s.results[0].free(), s.results[1].free())
	if s.done != (cu.Event{}) {
		err = errors.Join(err, cu.DestroyEvent(&s.done))
	}
	if s.stream != (cu.Stream{}) {
		err = errors.Join(err, s.stream.Destroy())
	}
	return err
}

// stage copies a job's frame and passes into pinned memory.
func (s *slot) stage(c *context, job *plan.Job) error {
	const alignment = 256
	passes := job.Plan.Passes
	var offsets [3]int
	s.used = len(passes) * passBytes
	for i, plane := range job.In {
		if len(plane.Data) > 0 {
			offsets[i] = (s.used + alignment - 1) / alignment * alignment
			s.used = offsets[i] + len(plane.Data)
		}
	}
	var results [2]int
	for i := range passes {
		results[i%2] = max(results[i%2], passes[i].Out.Bytes())
	}
	if s.used > min(len(s.staged), s.input.size) || results[0] > s.results[0].size || results[1] > s.results[1].size {
		if err := c.do(func() error { return s.grow(results) }); err != nil {
			return err
		}
	}

	var planes [3]devicePlane
	for i, plane := range job.In {
		copy(s.staged[offsets[i]:], plane.Data)
		planes[i] = devicePlane{s.input.address + cu.DevicePtr(offsets[i]), plane.Stride}
	}
	for i := range passes {
		out := s.results[i%2].address
		describe(s.staged[i*passBytes:], &passes[i], planes, out)
		stride, planeBytes := passes[i].Out.Strides()
		for p := range planes {
			planes[p] = devicePlane{out + cu.DevicePtr(p*planeBytes), stride}
		}
	}
	return nil
}

func (s *slot) grow(results [2]int) (err error) {
	if s.used > len(s.staged) {
		outgrown := s.staged
		s.staged = nil
		if err := freePinned(outgrown); err != nil {
			return err
		}
		if s.staged, err = allocatePinned(s.used); err != nil {
			return err
		}
	}
	return cmp.Or(s.input.reserve(s.used), s.results[0].reserve(results[0]), s.results[1].reserve(results[1]))
}

// enqueue queues all of a staged job's work, and waits for none of it.
func (s *slot) enqueue(k kernels, job *plan.Job) error {
	if err := s.upload(); err != nil {
		return err
	}
	if err := s.compute(k, job); err != nil {
		return err
	}
	if err := s.download(job); err != nil {
		return err
	}
	return while("recording an event", s.done.Record(s.stream))
}

func (s *slot) upload() error {
	return while("uploading a frame", cu.MemcpyHtoDAsync(s.input.address, unsafe.Pointer(&s.staged[0]), int64(s.used), s.stream))
}

func (s *slot) compute(k kernels, job *plan.Job) error {
	for i := range job.Plan.Passes {
		if err := k.launch(&job.Plan.Passes[i], s.input.address+cu.DevicePtr(i*passBytes), s.stream); err != nil {
			return err
		}
	}
	return nil
}

func (s *slot) download(job *plan.Job) error {
	result := s.results[(len(job.Plan.Passes)-1)%2].address
	return while("downloading a tensor", cu.MemcpyDtoHAsync(unsafe.Pointer(&job.Out[0]), result, int64(len(job.Out)), s.stream))
}

func (s *slot) wait() error { return while("processing a frame", s.done.Synchronize()) }
