//go:build cuda

package cuda

import (
	"cmp"
	"errors"
	"slices"

	"gorgonia.org/cu"
)

// slot takes the frames that were ready together through the device. Slots have streams of their own, so
// some frames upload while others compute and yet others download.
type slot struct {
	stream  cu.Stream
	done    cu.Event
	buffers // of a side slot, for a detector's reply or a move

	jobs   []*deviceJob
	work   []assignment // by launch
	calls  []call
	tables *resident // which it may share with others
	err    error
}

type assignment struct {
	*task
	owner *deviceJob
}

func (s *slot) open() (err error) {
	if s.tables == nil {
		s.tables = &resident{}
	}
	if err := s.tables.join(s); err != nil {
		return err
	}
	if s.stream, err = cu.MakeStream(cu.NonBlocking); err != nil {
		return while("creating a stream", err)
	}
	s.done, err = cu.MakeEvent(cu.BlockingSyncEvent | cu.DisableTiming) // otherwise a wait spins
	return while("creating an event", err)
}

func (s *slot) close() error {
	err := s.free()
	if s.tables != nil {
		err = errors.Join(err, s.tables.close())
	}
	if s.done != (cu.Event{}) {
		err = errors.Join(err, while("destroying an event", cu.DestroyEvent(&s.done)))
	}
	if s.stream != (cu.Stream{}) {
		err = errors.Join(err, while("destroying a stream", s.stream.Destroy()))
	}
	return err
}

// enqueue queues all the work of its jobs, and waits for none of it.
func (s *slot) enqueue(k kernels) error {
	compute := func() error { return s.compute(k) }
	for _, step := range []func() error{s.describe, s.uploadAll, compute, s.deliverAll} {
		if err := step(); err != nil {
			return err
		}
	}
	return s.finish()
}

// describe puts passes that can share a launch together, whichever frames they belong to, and packs their tables.
func (s *slot) describe() error {
	s.work, s.calls = s.work[:0], s.calls[:0]
	size := 0
	for _, j := range s.jobs {
		for i := range j.tasks {
			s.work = append(s.work, assignment{&j.tasks[i], j})
		}
		size += j.tableBytes
	}
	if err := s.tables.makeRoom(size); err != nil {
		return err
	}
	slices.SortFunc(s.work, func(a, b assignment) int {
		grids := slices.Compare(a.grid[:], b.grid[:])
		return cmp.Or(a.step-b.step, cmp.Compare(a.kernel, b.kernel), grids, a.measuring-b.measuring)
	})
	for rest := s.work; len(rest) > 0; {
		alike := 1
		for alike < min(len(rest), rest[0].mostPasses()) && rest[alike].launch == rest[0].launch {
			alike++
		}
		s.calls = append(s.calls, s.tables.describeCall(rest[:alike]))
		rest = rest[alike:]
	}
	return nil
}

func (s *slot) uploadAll() error {
	if err := s.tables.upload(s.stream); err != nil { // first, since other slots may wait for them
		return err
	}
	for _, j := range s.jobs {
		if err := j.buffers.upload(j.frameBytes, s.stream); err != nil {
			return err
		}
	}
	return nil
}

func (s *slot) compute(k kernels) error {
	work := s.work
	for i := range s.calls {
		call := &s.calls[i]
		if err := k.make(call, s.stream); err != nil {
			return err
		}
		if err := s.tables.pastePatches(work[:call.count], s.stream); err != nil {
			return err
		}
		work = work[call.count:]
	}
	return nil
}

func (s *slot) deliverAll() error {
	for _, j := range s.jobs {
		if err := j.deliver(s.stream); err != nil {
			return err
		}
	}
	return nil
}

// finish queues the event that wait waits for.
func (s *slot) finish() error { return while("recording an event", s.done.Record(s.stream)) }

func (s *slot) wait() error { return while("processing a frame", s.done.Synchronize()) }
