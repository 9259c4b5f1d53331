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
	stream        cu.Stream
	decoded, done cu.Event
	buffers       // for the passes' tables, or for a detector's reply

	flights []*flight
	work    []assignment // by launch
	calls   []call
	tables  int // bytes
	err     error
}

type assignment struct {
	*task
	flight *flight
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
	err := s.free()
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

// enqueue queues all the work of its flights, and waits for none of it.
func (s *slot) enqueue(k kernels) error {
	for _, step := range []func() error{s.describe, s.uploadAll, s.awaitDecoder, func() error { return s.compute(k) }, s.downloadAll} {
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
	for _, f := range s.flights {
		for i := range f.tasks {
			s.work = append(s.work, assignment{&f.tasks[i], f})
		}
		size += f.tableBytes
	}
	if err := s.grow(size, [2]int{}); err != nil {
		return err
	}
	slices.SortFunc(s.work, func(a, b assignment) int {
		return cmp.Or(a.step-b.step, cmp.Compare(a.kernel, b.kernel), slices.Compare(a.grid[:], b.grid[:]), a.measuring-b.measuring)
	})
	p := s.parcel()
	for rest := s.work; len(rest) > 0; {
		alike := 1
		for alike < min(len(rest), rest[0].mostPasses()) && rest[alike].launch == rest[0].launch {
			alike++
		}
		s.calls, rest = append(s.calls, p.describeCall(rest[:alike])), rest[alike:]
	}
	s.tables = p.used
	return nil
}

func (s *slot) uploadAll() error {
	for _, f := range s.flights {
		if err := f.berth.upload(f.frameBytes, s.stream); err != nil {
			return err
		}
	}
	return s.upload(s.tables, s.stream)
}

// awaitDecoder holds the stream back until NVDEC's frames are there: FFmpeg copies them on the NULL stream, and does not wait.
func (s *slot) awaitDecoder() error {
	if !slices.ContainsFunc(s.flights, func(f *flight) bool { return !f.onHost }) {
		return nil
	}
	if err := s.decoded.Record(cu.Stream{}); err != nil {
		return while("recording an event", err)
	}
	return while("waiting for the decoder", s.stream.Wait(s.decoded, 0))
}

func (s *slot) compute(k kernels) error {
	for i := range s.calls {
		if err := k.make(&s.calls[i], s.stream); err != nil {
			return err
		}
	}
	return nil
}

func (s *slot) downloadAll() error {
	for _, f := range s.flights {
		if err := f.download(s.stream); err != nil {
			return err
		}
	}
	return nil
}

// finish queues the event that wait waits for.
func (s *slot) finish() error { return while("recording an event", s.done.Record(s.stream)) }

func (s *slot) wait() error { return while("processing a frame", s.done.Synchronize()) }
