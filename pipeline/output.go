package pipeline

import (
	"cmp"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/framerate"
	"github.com/streamd-io/streamd/pipeline/monitor"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
)

// output is one of the results that a stream makes of its frames.
type output struct {
	settings.Output
	stream *Stream
	log    *slog.Logger
	route  sink.Route
	pool   *sink.Pool
	outlet *outlet // unless it feeds a batch
	membership

	drops      dropCounter
	passed     atomic.Uint64 // pictures that have left its chain
	sent       atomic.Uint64
	badReplies atomic.Int64
	latest     latest
	meter      meter
	levels     func() monitor.Levels

	hasFitted  bool // its pipeline has been bound to a frame
	hasAdvised bool
	limiter    limiter
	next       position // of the frame after the last one passed
	skipped    position // and of the one after the last that was not due, which a restart must not count again
}

func (o *output) published(p *picture) {
	seq := o.sent.Add(1) - 1
	if s := o.stream; !s.Export {
		o.remember(p, seq)
		o.meter.published(p.arrival)
		o.drops.block("")
	} else if s.OnSent != nil {
		s.OnSent(s.total(func(o *output) uint64 { return o.sent.Load() }), p.progress)
	}
}

func (o *output) isComplete() bool {
	if o.batcher != nil && o.Pipeline.Detect == nil {
		return o.batcher.isComplete()
	}
	return o.stream.Limit > 0 && o.passed.Load() >= o.stream.Limit
}

// close waits for its pictures that are in a batch.
func (o *output) close() error {
	o.inBatch.Wait()
	o.latest.set(nil, 0)
	o.pool.Close()
	return o.err()
}

// position is a frame's place in a file that may loop.
type position struct{ lap, index int64 }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.lap, other.lap), cmp.Compare(p.index, other.index))
}

// limiter keeps the first frame of each 1/rate of time played.
type limiter struct {
	rate *float64
	next int // the first interval that has had no frame
}

func (l *limiter) keeps(elapsed time.Duration) bool {
	if l.rate == nil {
		return true
	}
	interval := framerate.Interval(elapsed, *l.rate)
	if interval < l.next {
		return false
	}
	l.next = interval + 1
	return true
}
