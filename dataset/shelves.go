package dataset

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// shelves lends the memory of batches. In shared memory each has a file of its own, so that it is taken only when
// it is needed, and one that a trainer keeps can be left to it.
type shelves struct {
	allocator tensor.Allocator
	shared    *sink.SharedMemory // with one slot, or nil
	log       *slog.Logger
	warning   rate.Sometimes

	mutex sync.Mutex
	idle  []shelf // the latest used is last; trainers may still hold them
}

type shelf struct {
	pool     *sink.Pool
	extent   sink.Extent
	isShared bool
}

func newShelves(allocator tensor.Allocator, shared *sink.SharedMemory, log *slog.Logger) *shelves {
	return &shelves{allocator: allocator, shared: shared, log: log, warning: rate.Sometimes{Interval: time.Hour}}
}

// lend returns a buffer and the way to give it back. Before it makes a new shelf, it drops the idle ones beyond spare.
func (s *shelves) lend(extent sink.Extent, spare int) (*sink.Buffer, func(), error) {
	one, found := s.take(extent)
	if !found {
		s.trim(spare)
		one = s.make(extent)
	}
	buffer, err := one.pool.Lend(extent)
	if err != nil {
		one.pool.Close()
		return nil, nil, err
	}
	return buffer, func() {
		buffer.Release()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.idle = append(s.idle, one)
	}, nil
}

func (s *shelves) take(extent sink.Extent) (shelf, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, isShared := range []bool{true, false} {
		for i, one := range slices.Backward(s.idle) {
			if one.extent == extent && one.isShared == isShared && (!isShared || one.pool.HasRoom()) {
				s.idle = slices.Delete(s.idle, i, i+1)
				return one, true
			}
		}
	}
	return shelf{}, false
}

func (s *shelves) make(extent sink.Extent) shelf {
	pool := sink.NewPool(s.allocator, s.shared, s.log)
	if err := pool.Reserve(extent); err != nil {
		s.warning.Do(func() { s.log.Warn("batches go by fetch, which is slower", "because", err) })
		return shelf{sink.NewPool(s.allocator, nil, s.log), extent, false}
	}
	return shelf{pool, extent, s.shared != nil}
}

func (s *shelves) trim(spare int) {
	s.mutex.Lock()
	dropped := slices.Clone(s.idle[:max(len(s.idle)-spare, 0)])
	s.idle = slices.Delete(s.idle, 0, len(dropped))
	s.mutex.Unlock()
	for _, one := range dropped {
		one.pool.Close()
	}
}
