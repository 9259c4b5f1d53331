//go:build cuda

package cuda

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
)

const (
	slotCount = 3 // uploading, computing, downloading
	minMajor  = 7 // the PTX is for compute capability 7.0

	slotFlights = 16
	// With a slot's worth waiting while all slots are busy, the next is full too.
	berthCount = (slotCount + 1) * slotFlights
	// Any berth may grow to the largest job of its dock, so larger jobs than this have a small dock of their own.
	berthBytes = 32 << 20
)

// executor passes frames from all streams through two goroutines of its own:
//
//	stage ─▶ launch ─▶ retire ─▶ await
//
// The ends run on each stream's goroutines. launch waits for a slot and never for a frame, so frames share a slot only
// when they would have had to wait. Slots and berths come free in retire, so a stream that is held up further down holds up no other.
type executor struct {
	primary
	name    string
	ordinal int
	device  cu.Device
	module  cu.Module
	kernels kernels
	slots   [slotCount]slot

	usual, large dock
	staged       chan *flight
	idle, busy   chan *slot
	running      sync.WaitGroup
}

// Open returns an executor on the GPU with the given number.
func Open(ordinal int) (plan.Executor, error) {
	e := &executor{
		usual: dock{lent: make(chan struct{}, berthCount)}, large: dock{lent: make(chan struct{}, slotCount)},
		staged: make(chan *flight, berthCount+slotCount), idle: make(chan *slot, slotCount), busy: make(chan *slot, slotCount),
	}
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
	f, err := e.board(job)
	if err == nil {
		e.staged <- f
	}
	return err
}

// board gives a job a berth, and its frame to that.
func (e *executor) board(job *plan.Job) (*flight, error) {
	if job.State == nil {
		job.State = &flight{job: job, landed: make(chan error, 1)}
	}
	f, onHost := job.State.(*flight), job.In[0].Device == 0
	if f.program == nil || f.plan != job.Plan || f.onHost != onHost {
		f.program = compile(job.Plan, onHost)
	}
	if f.dock = &e.usual; f.bytes() > berthBytes {
		f.dock = &e.large
	}
	f.berth = f.dock.take()
	if err := f.stage(&e.primary); err != nil {
		f.dock.giveBack(f.berth)
		return nil, err
	}
	return f, nil
}

func (e *executor) launch() {
	defer close(e.busy)
	for first := range e.staged {
		s := <-e.idle
		for s.flights = append(s.flights[:0], first); len(s.flights) < slotFlights && len(e.staged) > 0; {
			s.flights = append(s.flights, <-e.staged)
		}
		s.err = e.do(func() error { return s.enqueue(e.kernels) })
		e.busy <- s
	}
}

func (e *executor) retire() {
	for s := range e.busy {
		if s.err == nil {
			s.err = e.do(s.wait)
		}
		for _, f := range s.flights {
			f.dock.giveBack(f.berth)
			f.landed <- s.err
		}
		e.idle <- s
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
		for _, berth := range slices.Concat(e.usual.idle, e.large.idle) {
			err = errors.Join(err, berth.free())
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
