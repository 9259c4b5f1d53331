package chain

import (
	"log/slog"
	"maps"
	"sync"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

var tidyFolders sync.Map

// newPool is for messages of so many rows, or of one frame if that is 0.
func (b *Builder) newPool(
	transport string, pipeline *stages.Pipeline, clip *plan.Clip, rows int, log *slog.Logger,
) *sink.Pool {
	goesToFiles := b.options.Export && pipeline.EndsInImage()
	models := pipeline.Models()
	staysInDaemon := len(models) > 0 && models[0].Subject == "" || pipeline.Encoder() != nil
	if goesToFiles || staysInDaemon {
		return sink.NewPool(b.options.Executor, nil, log)
	}
	if transport == sink.Auto && len(models) > 0 {
		return b.options.newOptionalPool(log)
	}
	pool := sink.NewPoolFor(transport, b.options.Executor, &b.options.SharedMemory, log)
	if pool.Slots() == 0 {
		return pool
	}
	b.needs[pool] = nil
	if fixed := pipeline.Fixed(); fixed != nil {
		row := fixed.Row(clip)
		samples := fixed.Samples(tensor.Sample{Indices: make([]int, row.Frames)})
		b.needs[pool] = new(sink.ExtentOf(max(rows, len(samples)), row.Bytes(), samples))
	}
	return pool
}

// newOptionalPool is for the requests to a model under the default transport, which need no shared memory.
func (o *Options) newOptionalPool(log *slog.Logger) *sink.Pool {
	if o.SharedMemory.Slots == 0 {
		return sink.NewPool(o.Executor, nil, log)
	}
	o.tidyMemory()
	return sink.NewOptionalPool(o.Executor, &o.SharedMemory, log)
}

// tidyMemory clears away dead daemons' files, once for each folder.
func (o *Options) tidyMemory() {
	if _, isTidy := tidyFolders.LoadOrStore(o.SharedMemory.Folder, true); !isTidy {
		_ = o.SharedMemory.Prepare(nil) // each pool tells of its own trouble
	}
}

// prepareMemory readies the folder of shared memory for new pools, and with reserve takes what they are known to need.
func (b *Builder) prepareMemory(reserve bool) error {
	if len(b.needs) == 0 || b.isPrepared {
		return nil
	}
	b.isPrepared = true
	if !reserve {
		_ = b.options.SharedMemory.Prepare(nil) // each pool shows its own problem
		return nil
	}
	maps.DeleteFunc(b.needs, func(_ *sink.Pool, extent *sink.Extent) bool { return extent == nil })
	var extents []sink.Extent
	for pool, extent := range b.needs {
		extents = append(extents, pool.InFile(*extent))
	}
	err := b.options.SharedMemory.Prepare(extents)
	for pool, extent := range b.needs {
		if err == nil {
			err = pool.Reserve(*extent)
		}
	}
	if err != nil {
		for pool := range b.needs {
			pool.Close()
		}
	}
	return err
}
