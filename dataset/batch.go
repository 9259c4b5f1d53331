package dataset

import (
	"context"
	"sync"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
)

// batch is one that is being made, or has been.
type batch struct {
	order   Order
	picks   []pick
	samples []sample
	ctx     context.Context
	cancel  func()

	lending sync.Once
	buffer  *sink.Buffer
	memory  [][]byte // the buffer's part for each output
	lendErr error

	// These belong to the loader's mutex.
	users         int     // its reader's queue, workers, and whoever has its message
	unclaimed     []*item // by pick, and nil for one that a worker has taken. It is made when first needed
	claimed, made int     // the picks before the first unclaimed one, and how many are finished
	isDone        bool
	message       wire.Message
	err           error
}

func (d *Dataset) sampleBytes() int { return totalBytes(d.room) }

func (d *Dataset) batchBytes(o Order) int { return o.BatchSize * d.sampleBytes() }

func (b *batch) slot(i int) slot {
	s := slot{pick: b.picks[i], order: b.picks[i].order(b.order), made: &b.samples[i]}
	for _, all := range b.memory {
		size := len(all) / len(b.picks)
		s.memory = append(s.memory, all[i*size:][:size])
	}
	return s
}
