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
	stream        cu.Stream
	decoded, done cu.Event
	// staged holds the frame and the descriptions of the passes, so that one copy uploads both.
	staged  []byte
	used    int
	steps   []cu.DevicePtr // where in input each step is described
	input   deviceBuffer
	results [2]deviceBuffer // steps write them in turn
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
	for _, event := range []*cu.Event{&s.decoded, &s.done} {
		if *event, err = cu.MakeEvent(cu.BlockingSyncEvent | cu.DisableTiming); err != nil { // otherwise a wait spins
			return while("creating an event", err)
		}
	}
	return nil
}

func (s *slot) close() error {
	err := errors.Join(freePinned(s.staged), s.input.free(), s.results[0].free(), s.results[1].free())
	for _, event := range []*cu.Event{&s.decoded, &s.done} {
		if *event != (cu.Event{}) {
			err = errors.Join(err, cu.DestroyEvent(event))
		}
	}
	if s.stream != (cu.Stream{}) {
		err = errors.Join(err, s.stream.Destroy())
	}
	return err
}

// stage copies a job's passes into pinned memory, and its frame unless that is on the device.
func (s *slot) stage(c *primary, job *plan.Job) error {
	s.used = parcelBytes(job)
	var results [2]int
	for i, step := range job.Plan.Steps {
		results[i%2] = max(results[i%2], step.Bytes())
	}
	if err := s.reserve(c, results); err != nil {
		return err
	}
	p := parcel{memory: s.staged, address: s.input.address}
	s.steps = p.packJob(job, [2]cu.DevicePtr{s.results[0].address, s.results[1].address}, s.steps[:0])
	return nil
}

// reserve makes room for the bytes used, and for results of the given sizes.
func (s *slot) reserve(c *primary, results [2]int) error {
	if s.used > min(len(s.staged), s.input.size) || results[0] > s.results[0].size || results[1] > s.results[1].size {
		return c.do(func() error { return s.grow(results) })
	}
	return nil
}

func (s *slot) grow(results [2]int) (err error) {
	if s.used > len(s.staged) {
		const spare = 64 << 10 // the tables of a random pipeline change in size from frame to frame
		outgrown := s.staged
		s.staged = nil
		if err := freePinned(outgrown); err != nil {
			return err
		}
		if s.staged, err = allocatePinned(s.used + spare); err != nil {
			return err
		}
	}
	return cmp.Or(s.input.reserve(len(s.staged)), s.results[0].reserve(results[0]), s.results[1].reserve(results[1]))
}

// enqueue queues all of a staged job's work, and waits for none of it.
func (s *slot) enqueue(k kernels, job *plan.Job) error {
	if err := s.upload(); err != nil {
		return err
	}
	if job.In[0].Device != 0 {
		if err := s.awaitDecoder(); err != nil {
			return err
		}
	}
	if err := s.compute(k, job); err != nil {
		return err
	}
	return s.finish(job.Out, s.resultOf(job))
}

// finish queues the download of a result, and the event that wait waits for.
func (s *slot) finish(to []byte, result cu.DevicePtr) error {
	if err := s.download(to, result); err != nil {
		return err
	}
	return while("recording an event", s.done.Record(s.stream))
}

func (s *slot) upload() error {
	return while("uploading a frame", cu.MemcpyHtoDAsync(s.input.address, unsafe.Pointer(&s.staged[0]), int64(s.used), s.stream))
}

// awaitDecoder holds the stream back until the frame is there: FFmpeg copies it on the NULL stream, and does not wait.
func (s *slot) awaitDecoder() error {
	if err := s.decoded.Record(cu.Stream{}); err != nil {
		return while("recording an event", err)
	}
	return while("waiting for the decoder", s.stream.Wait(s.decoded, 0))
}

func (s *slot) compute(k kernels, job *plan.Job) error {
	for i, step := range job.Plan.Steps {
		if err := k.launch(step, s.steps[i], s.stream); err != nil {
			return err
		}
	}
	return nil
}

func (s *slot) resultOf(job *plan.Job) cu.DevicePtr {
	return s.results[(len(job.Plan.Steps)-1)%2].address
}

func (s *slot) download(to []byte, result cu.DevicePtr) error {
	return while("downloading a result", cu.MemcpyDtoHAsync(unsafe.Pointer(&to[0]), result, int64(len(to)), s.stream))
}

func (s *slot) wait() error { return while("processing a frame", s.done.Synchronize()) }
