package stream

import (
	"cmp"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/config"
)

// output is one of the results that a stream makes of its frames.
type output struct {
	config.Output
	log   *slog.Logger
	drops dropCounter
	sent  atomic.Uint64

	limiter limiter
	next    position // of the frame after the last one sent
	skipped position // and of the one after the last that was not due, which a restart must not count again
}

// position is a frame's place in a file that may loop.
type position struct{ lap, index int64 }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.lap, other.lap), cmp.Compare(p.index, other.index))
}

// limiter keeps the first frame of each 1/rate of time played.
type limiter struct {
	rate *float64
	next float64 // the first interval that has had no frame
}

func (l *limiter) keeps(elapsed time.Duration) bool {
	if l.rate == nil {
		return true
	}
	// A third of a second, rounded to nanoseconds, falls just short of the interval that it starts.
	interval := math.Floor((elapsed + time.Microsecond).Seconds() * *l.rate)
	if interval < l.next {
		return false
	}
	l.next = interval + 1
	return true
}
