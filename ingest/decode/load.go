package decode

import (
	"runtime"
	"time"

	"github.com/streamd-io/streamd/internal/cputime"
)

// One thread cannot keep up if, over this many frames, it needs this share of their time.
const (
	LoadFrames = 50
	fullLoad   = 0.9
)

// cpuLoad compares a live decoder's CPU time with the time played. The wall clock would count a busy host's delays.
type cpuLoad struct {
	frames      int
	busy, since time.Duration
}

// measure is for a goroutine that is locked to its thread.
func (l *cpuLoad) measure(work func() error) error {
	start := cputime.Thread()
	err := work()
	l.busy += cputime.Thread() - start
	return err
}

func (l *cpuLoad) isFull(elapsed time.Duration) bool {
	if l.frames == 0 {
		l.busy, l.since = 0, elapsed
	}
	l.frames = (l.frames + 1) % (LoadFrames + 1)
	return l.frames == 0 && float64(l.busy) > fullLoad*float64(elapsed-l.since)
}

func (d *Decoder) watchesLoad() bool {
	return d.MayAddThreads && d.codec.CanThread() && runtime.GOMAXPROCS(0) > 1
}

// WeighLoad is told the time played at each frame. It reports, once, that it will add threads at the next keyframe.
func (g *Gate) WeighLoad(elapsed time.Duration) bool {
	d := g.Decoder
	if !d.watchesLoad() || !d.load.isFull(elapsed) {
		return false
	}
	d.Threads, d.MayAddThreads = runtime.GOMAXPROCS(0), false
	g.reopen = true
	return true
}
