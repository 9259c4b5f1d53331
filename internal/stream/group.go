package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// Sink takes the finished messages of any number of streams. It may keep a body only by holding it.
type Sink interface {
	Send(sink.Route, sink.Message) error
}

// Detectors answer the requests of detect.
type Detectors interface {
	Ask(ctx context.Context, subject string, request sink.Message, timeout time.Duration) (reply []byte, err error)
}

// Options is what streams need beside their config.
type Options struct {
	Executor  plan.Executor
	Sink      Sink
	Detectors Detectors
	// Threads is how many cores each decoder may use.
	Threads int
	// Export makes the run repeatable: unpaced, lossless, one lap or connection, and no wall clock in messages.
	Export bool
	// Limit ends each output after this many messages, unless it is 0.
	Limit uint64
	// OnEvent, if set, hears of each change of state.
	OnEvent func(Event)
}

// Group is the streams of a config, and the batches that they feed.
type Group struct {
	Streams []*Stream

	options  Options
	shared   *sink.SharedMemory
	batchers map[*config.Batch]*batcher
	batching sync.WaitGroup
	reserved map[*sink.Pool]sink.Extent
	answers  map[string]*atomic.Uint64 // by subject
}

// Start reserves the shared memory whose size is known, and starts the batches. Each stream must then be run once.
func Start(ctx context.Context, cfg *config.Config, options Options) (*Group, error) {
	g := &Group{options: options, batchers: map[*config.Batch]*batcher{}, reserved: map[*sink.Pool]sink.Extent{}, answers: map[string]*atomic.Uint64{}}
	for _, batch := range cfg.Batches {
		b := &batcher{Batch: batch, complete: make(chan struct{}), outlet: g.newOutlet(slog.With("batch", batch.Name), g.newRun(), batch.Route(), batch.Pipeline)}
		b.isBatch, b.pool = true, g.newPool(cfg, batch.Transport, batch.Pipeline, batch.Size, b.log)
		g.batchers[batch] = b
	}
	for _, settings := range cfg.Streams {
		g.Streams = append(g.Streams, g.newStream(cfg, settings))
	}
	if err := g.reserve(); err != nil {
		return nil, err
	}
	for _, b := range g.batchers {
		g.batching.Go(func() { b.batch(ctx) })
	}
	return g, nil
}

// Wait returns once the batches have ended, which they do after their streams.
func (g *Group) Wait() { g.batching.Wait() }

func (g *Group) newRun() string {
	if g.options.Export {
		return ""
	}
	id := make([]byte, 8)
	rand.Read(id)
	return hex.EncodeToString(id)
}

func (g *Group) newOutlet(log *slog.Logger, run string, route sink.Route, pipeline *stages.Pipeline) *outlet {
	o := &outlet{Options: &g.options, log: log, run: run, route: route, detect: pipeline.Detect}
	o.badReplies.Interval, o.silences.Interval, o.failures.Interval = time.Minute, time.Minute, time.Minute
	if o.detect != nil {
		o.answers = cmp.Or(g.answers[o.detect.Subject], &atomic.Uint64{})
		g.answers[o.detect.Subject] = o.answers
	}
	return o
}

func (g *Group) newStream(cfg *config.Config, settings config.Stream) *Stream {
	s := &Stream{Options: &g.options, config: settings, log: slog.With("stream", settings.Name), run: g.newRun()}
	s.journal.budget = newJournalBudget()
	for _, keys := range settings.Outputs {
		log, transport := s.log, keys.Transport
		if keys.Label() != "" {
			log = log.With("output", keys.Label())
		}
		o := &output{Output: keys, stream: s, log: log, drops: dropCounter{log: log}, route: settings.Route(keys)}
		if o.batcher = g.batchers[keys.Batch]; o.batcher != nil {
			o.queue, o.leave = o.batcher.join()
			transport = "" // its pictures are copied into the batch
		} else {
			o.outlet = g.newOutlet(log, s.run, o.route, keys.Pipeline)
		}
		o.pool, s.outputs = g.newPool(cfg, transport, keys.Pipeline, 0, log), append(s.outputs, o)
	}
	return s
}

// newPool is for messages of so many rows, or of one frame if that is 0.
func (g *Group) newPool(cfg *config.Config, transport string, pipeline *stages.Pipeline, rows int, log *slog.Logger) *sink.Pool {
	if transport != config.Shared || g.options.Export && pipeline.Detect == nil {
		return sink.NewPool(g.options.Executor, nil, log)
	}
	if shm := cfg.SharedMemory; g.shared == nil {
		g.shared = &sink.SharedMemory{Folder: shm.Folder, Mode: shm.Permissions, Group: shm.GroupID, Slots: shm.Slots}
	}
	pool := sink.NewPool(g.options.Executor, g.shared, log)
	if fixed := pipeline.Fixed(); fixed != nil {
		g.reserved[pool] = sink.ExtentOf(max(rows, len(fixed.Rows)), fixed.Output().Bytes(), describe(tensor.Sample{}, fixed))
	}
	return pool
}

func (g *Group) reserve() error {
	if g.shared == nil {
		return nil
	}
	err := g.shared.Prepare(slices.Collect(maps.Values(g.reserved)))
	for pool, extent := range g.reserved {
		if err == nil {
			err = pool.Reserve(extent)
		}
	}
	for pool := range g.reserved {
		if err != nil {
			pool.Close()
		}
	}
	return err
}
