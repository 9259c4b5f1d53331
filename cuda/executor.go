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
	// Moves and suppressions have slots of their own, so that a large one keeps no frame from the kernels.
	sideSlotCount = 4
	minMajor      = 7 // the PTX is for compute capability 7.0

	slotJobs = 16
	// With a slot's worth waiting while all slots are busy, the next is full too.
	pooledJobs = (slotCount + 1) * slotJobs
	// Any buffers may grow to the largest job of their pool, so larger jobs than this have a small pool of their own.
	largeJobBytes = 32 << 20
)

// executor passes frames from all streams through two goroutines of its own:
//
//	stage ─▶ launch ─▶ retire ─▶ await
//
// The ends run on each stream's goroutines. launch waits for a slot and never for a frame, so frames share a slot only
// when they would have had to wait. Slots and buffers come free in retire, so a stalled stream holds up no other.
type executor struct {
	primary
	name    string
	ordinal int
	device  cu.Device
	module  cu.Module
	kernels kernels
	slots   [slotCount + sideSlotCount]slot
	lentMemory

	usual, large bufferPool
	staged       chan *deviceJob
	idle, busy   chan *slot
	idleSide     chan *slot
	running      sync.WaitGroup
}

// Open returns an executor on the GPU with the given number.
func Open(ordinal int) (plan.Executor, error) {
	e := &executor{
		usual:  bufferPool{lent: make(chan struct{}, pooledJobs)},
		large:  bufferPool{lent: make(chan struct{}, slotCount)},
		staged: make(chan *deviceJob, pooledJobs+slotCount),
		idle:   make(chan *slot, slotCount),
		busy:   make(chan *slot, slotCount),

		idleSide: make(chan *slot, sideSlotCount),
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
	tables := &resident{}
	for i := range slotCount {
		e.slots[i].tables = tables
	}
	for i := range e.slots {
		if err := e.slots[i].open(); err != nil {
			return err
		}
		if i < slotCount {
			e.idle <- &e.slots[i]
		} else {
			e.idleSide <- &e.slots[i]
		}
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

// Chain has the same two links for any plan: its steps are kernels, one after another on a slot's stream.
func (e *executor) Chain(int) ([]plan.Link, int) {
	return []plan.Link{e.stage, await}, slotCount + 1
}

func (e *executor) stage(job *plan.Job) error {
	j, err := e.prepare(job)
	if err == nil {
		e.staged <- j
	}
	return err
}

// prepare gives a job buffers, and copies its frame to them.
func (e *executor) prepare(job *plan.Job) (*deviceJob, error) {
	if job.State == nil {
		job.State = &deviceJob{job: job, done: make(chan error, 1)}
	}
	j, onHost := job.State.(*deviceJob), job.In[0].Device == 0
	if j.program == nil || j.plan != job.Plan || j.onHost != onHost {
		j.program = compile(job.Plan, onHost)
	}
	j.staysOnDevice = e.IsOnDevice(job.Out)
	j.pool = &e.usual
	if j.bytes() > largeJobBytes {
		j.pool = &e.large
	}
	j.buffers = j.pool.get()
	if err := j.stage(&e.primary); err != nil {
		j.pool.put(j.buffers)
		return nil, err
	}
	return j, nil
}

func (e *executor) launch() {
	defer close(e.busy)
	for first := range e.staged {
		s := <-e.idle
		s.jobs = append(s.jobs[:0], first)
		for len(s.jobs) < slotJobs && len(e.staged) > 0 {
			s.jobs = append(s.jobs, <-e.staged)
		}
		s.err = e.do(func() error { return s.enqueue(e.kernels) })
		if s.err != nil {
			s.tables.forget() // which may not have arrived
		}
		e.busy <- s
	}
}

func (e *executor) retire() {
	for s := range e.busy {
		if s.err == nil {
			s.err = e.do(s.wait)
		}
		for _, j := range s.jobs {
			j.pool.put(j.buffers)
			j.done <- s.err
		}
		e.idle <- s
	}
}

func await(job *plan.Job) error { return <-job.State.(*deviceJob).done }

func (e *executor) Close() error {
	close(e.staged)
	e.running.Wait()
	if e.exported.Load() > 0 { // which releasing the context would free
		slog.Info("a reader still holds tensors on the GPU, which it should not use once the daemon has ended")
		return nil
	}
	err := e.do(func() (err error) {
		for i := range e.slots {
			err = errors.Join(err, e.slots[i].close())
		}
		for _, idle := range slices.Concat(e.usual.idle, e.large.idle) {
			err = errors.Join(err, idle.free())
		}
		if e.module != (cu.Module{}) {
			err = errors.Join(err, while("unloading the kernels", e.module.Unload()))
		}
		return err
	})
	if errors.Is(err, plan.ErrDeviceLost) {
		err = nil // its streams have said so, and releasing the context frees everything
	}
	return errors.Join(err, while("releasing the context", e.device.ReleasePrimaryCtx()))
}
