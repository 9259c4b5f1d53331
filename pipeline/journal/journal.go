// Package journal logs a stream's changes of state without flooding the log. It is not for other programs.
package journal

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A stream may log this many changes at once, and then one in each interval.
const (
	burst    = 40
	interval = 30 * time.Second
)

// Journal logs the latest of the changes that come too fast, once it may, with their number.
type Journal struct {
	budget *rate.Limiter

	mutex  sync.Mutex
	held   int
	latest func(more ...any)
	timer  *time.Timer
}

// New returns the journal of one stream.
func New() *Journal { return &Journal{budget: rate.NewLimiter(rate.Every(interval), burst)} }

// Write logs a change, now or later.
func (j *Journal) Write(log *slog.Logger, level slog.Level, message string, details ...any) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.latest = func(more ...any) { log.Log(context.Background(), level, message, append(details, more...)...) }
	if j.held == 0 && j.budget.Allow() {
		j.latest()
		return
	}
	j.held++
	if j.held == 1 {
		j.timer = time.AfterFunc(j.budget.Reserve().Delay(), j.Flush)
	}
}

// Flush logs the change that is held back, if there is one.
func (j *Journal) Flush() {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.held > 0 {
		j.timer.Stop()
		j.latest("unlogged_changes", j.held-1)
		j.held = 0
	}
}
