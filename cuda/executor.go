//go:build cuda

package cuda

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
)

const (
	slotCount = 3 // uploading, computing, downloading
	minMajor  = 7 // the PTX is for compute capability 7.0
)

// executor passes frames from all streams through two goroutines of its own:
//
//	stage ─▶ launch ─▶ retire ─▶ await
//
// The ends run on each stream's goroutines. A slot comes free in retire, so a stream that is held up
// further down holds up no other.
type executor struct {
	primary
	name    string
	ordinal int
	device  cu.Device
	module  cu.Module
	kernels kernels
	slots   [slotCount]slot

	idle             chan *slot
	staged, launched chan *flight
	running          sync.WaitGroup
}

// flight is a job while the device has it.
type flight struct {
	job    *plan.Job
	slot   *slot
	err    error
	landed chan error
}

// Open returns an executor on the GPU with the given number.
func Open(ordinal int) (plan.Executor, error) {
	e := &executor{idle: make(chan *slot, slotCount), staged: make(chan *flight, slotCount), launched: make(chan *flight, slotCount)}
	if err := e.retain(ordinal); err != nil {
		return nil, fmt.Errorf("CUDA: %w", err)
	}
	e.running.Go(e.launch)
	e.running.Go(e.retire)
	if err := e.do(e.load); err != nil {
		_ = e.Close()
		return nil, err
	}
	return e, nil
}

func (e *executor) retain(ordinal int) (err error) {
	if e.device, err = cu.GetDevice(ordinal); err != nil {
		return while("finding the device", err)
	}
	name, nameErr := e.device.Name()
	major, minor, err := e.device.ComputeCapability()
	if err := errors.Join(nameErr, err); err != nil {
		return while("asking about the device", err)
	}
	if major < minMajor {
		return fmt.Errorf("%s has compute capability %d.%d, and the kernels need %d.0", name, major, minor, minMajor)
	}
	e.name, e.ordinal = fmt.Sprintf("cuda:%d (%s)", ordinal, name), ordinal
	// FFmpeg shares a primary context only if it has exactly this flag.
	if err := e.device.SetPrimaryCtxFlags(cu.SchedBlockingSync); err != nil {
		return while("setting up the context", err)
	}
	e.handle, err = e.device.RetainPrimaryCtx()
	return while("creating the context", err)
}

func (e *executor) load() (err error) {
	if e.module, err = cu.LoadData(ptx); err != nil {
		return while("loading the kernels, which need driver 535 or later", err)
	}
	if e.kernels, err = findKernels(e.module); err != nil {
		return err
	}
	for i := range e.slots {
		if err := e.slots[i].open(); err != nil {
			return err
		}
		e.idle <- &e.slots[i]
	}
	return nil
}

func (e *executor) Name() string { return e.name }

func (e *executor) GPU() (int, bool) { return e.ordinal, true }

func (e *executor) Memory() (used, total int64) {
	_ = e.do(func() error {
		free, size, err := cu.MemInfo()
		if err == nil {
			used, total = size-free, size
		}
		return err
	})
	return used, total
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

// Chain has the same two links for any plan: its steps are kernels, one after another on a slot's stream.
func (e *executor) Chain(int) ([]plan.Link, int) {
	return []plan.Link{e.stage, await}, slotCount + 1
}

func (e *executor) stage(job *plan.Job) error {
	slot := <-e.idle
	if err := slot.stage(&e.primary, job); err != nil {
		e.idle <- slot
		return err
	}
	if job.State == nil {
		job.State = &flight{job: job, landed: make(chan error, 1)}
	}
	f := job.State.(*flight)
	f.slot = slot
	e.staged <- f
	return nil
}

func (e *executor) launch() {
	defer close(e.launched)
	for f := range e.staged {
		f.err = e.do(func() error { return f.slot.enqueue(e.kernels, f.job) })
		e.launched <- f
	}
}

func (e *executor) retire() {
	for f := range e.launched {
		if f.err == nil {
			f.err = e.do(f.slot.wait)
		}
		e.idle <- f.slot
		f.landed <- f.err
	}
}

func await(job *plan.Job) error { return <-job.State.(*flight).landed }

func (e *executor) Close() error {
	close(e.staged)
	e.running.Wait()
	err := e.do(func() (err error) {
		for i := range e.slots {
			err = errors.Join(err, e.slots[i].close())
		}
		if e.module != (cu.Module{}) {
			err = errors.Join(err, e.module.Unload())
		}
		return err
	})
	if errors.Is(err, plan.ErrDeviceLost) {
		err = nil // its streams have said so, and releasing the context frees everything
	}
	return errors.Join(err, e.device.ReleasePrimaryCtx())
}
