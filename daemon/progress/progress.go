// Package progress shows how far an export or an indexing is. It is not for other programs.
package progress

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/streamd-io/streamd/internal/status"
)

const (
	barSteps       = 1000
	reportInterval = 10 * time.Second
)

// Screen shows progress as bars on a terminal, and otherwise as a log line now and then.
type Screen struct {
	LogTo func(io.Writer) // sends the log there from now on

	mutex  sync.Mutex
	bars   *mpb.Progress // while any is unfinished
	active int
}

// Show starts to show a named job, counted in a unit.
func (s *Screen) Show(name, unit string) status.Progress {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return &report{name: name, unit: unit, start: time.Now(), last: time.Now()}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.active++
	if s.active == 1 {
		s.bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40), mpb.PopCompletedMode())
		s.LogTo(s.bars) // which prints above the bars
	}
	b := &bar{screen: s}
	b.Bar = s.bars.AddBar(barSteps,
		mpb.PrependDecorators(decor.Name(name, decor.WCSyncSpaceR)),
		mpb.AppendDecorators(
			decor.Percentage(decor.WCSyncSpace),
			decor.Any(func(decor.Statistics) string { return fmt.Sprintf("%d %s", b.count.Load(), unit) }, decor.WCSyncSpace),
			decor.OnAbort(decor.OnComplete(decor.AverageETA(decor.ET_STYLE_GO, decor.WCSyncSpace), "done"), "failed"),
		))
	return b
}

type bar struct {
	*mpb.Bar
	screen *Screen
	count  atomic.Uint64
}

func (b *bar) Update(count uint64, share float64) {
	b.count.Store(count)
	b.SetCurrent(min(int64(share*barSteps), barSteps-1)) // a file's stated length may be short
}

func (b *bar) Finish(succeeded bool) {
	if succeeded {
		b.SetCurrent(barSteps)
	} else {
		b.Abort(false)
	}
	s := b.screen
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.active--
	if s.active == 0 {
		s.LogTo(os.Stderr)
		s.bars.Wait()
	}
}

type report struct {
	name, unit  string
	mutex       sync.Mutex
	start, last time.Time
}

func (r *report) Update(count uint64, share float64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if time.Since(r.last) >= reportInterval && share > 0 {
		r.last = time.Now()
		left := time.Duration(float64(time.Since(r.start)) * (1 - share) / share)
		slog.Info("progress", "of", r.name, r.unit, count, "percent", int(100*share), "left", left.Round(time.Second))
	}
}

func (*report) Finish(bool) {}
