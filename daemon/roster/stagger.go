package roster

import (
	"context"
	"runtime"
	"time"

	"github.com/streamd-io/streamd/internal/cputime"
	"github.com/streamd-io/streamd/internal/grace"
)

const (
	// startsAtOnce is how many streams each core begins together.
	startsAtOnce = 50
	// startTime is about what a camera's start takes of a core, mostly for fresh memory.
	startTime = 10 * time.Millisecond
	// A start waits while the daemon takes more than busyShare of its cores, but for at most maxPauses.
	busyShare = 0.8
	maxPauses = 10
)

// stagger spreads the starts of a crowd. If all its cameras were to connect at once, their packets would grow too
// old to decode, and they would stall and connect again on a host that is busier still.
type stagger struct {
	cores int
	turn  chan struct{}
	// pause waits, and returns how many cores the daemon has kept busy meanwhile.
	pause func(context.Context, time.Duration) float64
}

func newStagger() *stagger {
	return &stagger{cores: runtime.GOMAXPROCS(0), turn: make(chan struct{}, 1), pause: measuredPause}
}

// await returns when the stream that has this place in its crowd may start.
func (s *stagger) await(ctx context.Context, place int) {
	if place < startsAtOnce*s.cores {
		return
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return
	}
	for range maxPauses {
		if s.pause(ctx, startTime/time.Duration(s.cores)) < busyShare*float64(s.cores) || ctx.Err() != nil {
			return
		}
	}
}

func measuredPause(ctx context.Context, length time.Duration) float64 {
	began, spent := time.Now(), cputime.Process()
	grace.Sleep(ctx, length)
	return float64(cputime.Process()-spent) / float64(time.Since(began))
}
