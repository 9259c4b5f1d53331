package pipeline

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A stream may log this many changes of state at once, and then one in each interval.
const (
	journalBurst    = 40
	journalInterval = 30 * time.Second
)

func newJournalBudget() *rate.Limiter {
	return rate.NewLimiter(rate.Every(journalInterval), journalBurst)
}

// journal logs a stream's changes of state. Of those that come too fast it logs the latest, once it may, with their number.
type journal struct {
	budget *rate.Limiter

	mutex  sync.Mutex
	held   int
	latest func(more ...any)
	timer  *time.Timer
}

func (j *journal) write(log *slog.Logger, level slog.Level, message string, details ...any) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.latest = func(more ...any) { log.Log(context.Background(), level, message, append(details, more...)...) }
	if j.held == 0 && j.budget.Allow() {
		j.latest()
	} else if j.held++; j.held == 1 {
		j.timer = time.AfterFunc(j.budget.Reserve().Delay(), j.flush)
	}
}

func (j *journal) flush() {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if j.held > 0 {
		j.timer.Stop()
		j.latest("unlogged_changes", j.held-1)
		j.held = 0
	}
}
