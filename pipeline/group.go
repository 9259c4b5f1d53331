package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/monitor"
	"github.com/streamd-io/streamd/pipeline/settings"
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
	Ask(ctx context.Context, subject string, request sink.Message, timeout time.Duration) (reply []byte, release func(), err error)
}

// Options is what streams need beside their config.
type Options struct {
	Executor  plan.Executor
	Sink      Sink
	Detectors Detectors
	// Export makes the run repeatable: unpaced, lossless, one lap or connection, and no wall clock in messages.
	Export bool
	// Limit ends each output after this many messages, unless it is 0.
	Limit uint64
	// OnEvent, if set, hears of each change of state.
	OnEvent func(status.Event)
}

// Order is a stream to run, and in a cluster the lease under which it is.
type Order struct {
	settings.Stream
	Lease uint64
	// BatchLease is for the messages of its batches. A member's own would shrink if an older stream took its place.
	BatchLease uint64
}

// Group makes streams, and runs the batches that they feed.
type Group struct {
	options  Options
	shm      sink.SharedMemory
	batching sync.WaitGroup

	mutex    sync.Mutex
	shared   *sink.SharedMemory
	batchers map[string]*batcher       // that a stream can still join, by fingerprint
	answers  map[string]*atomic.Uint64 // by subject
	// These are of the streams that are being added.
	fresh    []*batcher
	reserved map[*sink.Pool]sink.Extent
}

// NewGroup returns a group that has no streams yet.
func NewGroup(shm sink.SharedMemory, options Options) *Group {
	return &Group{options: options, shm: shm, batchers: map[string]*batcher{}, answers: map[string]*atomic.Uint64{}}
}

// Start adds all the streams of a config, or none if there is too little shared memory for them.
func (g *Group) Start(cfg *config.Config) ([]*Stream, error) {
	orders := make([]Order, len(cfg.Streams))
	for i, keys := range cfg.Streams {
		orders[i].Stream = keys
	}
	return g.add(orders, len(orders), true)
}

// Add returns streams that must each be run once, and of which so many will be running. Each that lacks memory fails by itself.
func (g *Group) Add(orders []Order, total int) []*Stream {
	streams, _ := g.add(orders, total, false)
	return streams
}

func (g *Group) add(orders []Order, total int, reserve bool) (streams []*Stream, err error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.fresh, g.reserved = nil, map[*sink.Pool]sink.Extent{}
	hadShared := g.shared != nil
	for _, order := range orders {
		streams = append(streams, g.newStream(order, runtime.GOMAXPROCS(0)/total)) // a decoder gets only cores that no other needs
	}
	if reserve {
		err = g.reserve()
	} else if g.shared != nil && !hadShared {
		_ = g.shared.Prepare(nil)
	}
	if err != nil {
		return nil, err
	}
	for _, b := range g.fresh {
		ctx, abandon := context.WithCancel(context.Background())
		b.abandon = abandon
		g.batching.Go(func() { b.batch(ctx) })
	}
	g.fresh, g.reserved = nil, nil
	return streams, nil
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

func (g *Group) newStream(order Order, threads int) *Stream {
	s := &Stream{Options: &g.options, config: order.Stream, log: slog.With("stream", order.Name), run: g.newRun(), threads: threads}
	s.journal.budget, s.vitals.monitor = newJournalBudget(), monitor.New(&s.config)
	s.vitals.enter(status.Starting, nil)
	for _, keys := range order.Outputs {
		log, transport := s.log, keys.Transport
		if keys.Label() != "" {
			log = log.With("output", keys.Label())
		}
		o := &output{Output: keys, stream: s, log: log, drops: dropCounter{log: log}, route: order.Route(keys)}
		o.levels = sync.OnceValue(func() (levels monitor.Levels) {
			levels.Black, levels.White = keys.Pipeline.Levels()
			return levels
		})
		if keys.Batch != nil {
			g.join(o)
			transport = "" // its pictures are made in the batch
		} else {
			o.outlet = g.newOutlet(log, s.run, o.route, keys.Pipeline)
		}
		o.pool, s.outputs = g.newPool(transport, keys.Pipeline, 0, log), append(s.outputs, o)
		if s.watched == nil || s.watched.Pipeline.IsRandom() {
			s.watched = o
		}
	}
	s.Renew(order)
	return s
}

// Renew gives a stream's messages the numbers of a later order. One goroutine calls it.
func (s *Stream) Renew(order Order) {
	s.lease.Store(order.Lease)
	for _, o := range s.outputs {
		if b := o.batcher; b != nil {
			b.lease.Store(max(order.BatchLease, b.lease.Load()))
		} else {
			o.outlet.lease.Store(order.Lease)
		}
	}
}

// Lease returns the number under which the stream runs, which is 0 outside a cluster.
func (s *Stream) Lease() uint64 { return s.lease.Load() }

// newPool is for messages of so many rows, or of one frame if that is 0.
func (g *Group) newPool(transport string, pipeline *stages.Pipeline, rows int, log *slog.Logger) *sink.Pool {
	if transport != settings.Shared || g.options.Export && pipeline.Detect == nil {
		return sink.NewPool(g.options.Executor, nil, log)
	}
	if g.shared == nil {
		g.shared = &g.shm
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
