package model

import (
	"errors"
	"sync"
	"time"

	"github.com/streamd-io/streamd/internal/recent"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
)

const (
	// A model is failing while more than this share of its requests fail, and the last error is fresh.
	failingShare = 0.05
	freshError   = 5 * time.Second
)

type totals struct {
	requests, answers              int64
	unserved, timeouts, badReplies int64
	waited, spent, saturated       time.Duration
}

// meter counts for all the users of a model.
type meter struct {
	// These are under the mutex of the Meters.
	users  int
	latest Model
	unused chan struct{}

	mutex sync.Mutex
	totals
	saturation    recent.Stopwatch
	underWay      int
	allAreBusy    bool
	window        recent.Window[totals]
	lastError     error
	failedAt      time.Time
	lastHasFailed bool
}

// noteLoad follows whether every worker has a request. The meter is locked.
func (m *meter) noteLoad(now time.Time, workers int) {
	allAreBusy := workers > 0 && m.underWay >= workers
	if allAreBusy && !m.allAreBusy {
		m.saturation.Start(now)
	} else if m.allAreBusy && !allAreBusy {
		m.saturation.Stop(now)
	}
	m.allAreBusy = allAreBusy
}

// fail counts an error. The meter is locked.
func (m *meter) fail(now time.Time, err error) {
	switch {
	case errors.Is(err, errNoWorker):
		m.unserved++
	case errors.Is(err, ErrNoAnswer):
		m.timeouts++
	default:
		m.badReplies++
	}
	m.lastError, m.failedAt, m.lastHasFailed = err, now, true
}

func (m *meter) read(now time.Time, secrets []string) status.Model {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	first, last, seconds := m.window.Span(now)
	answers := float64(last.answers - first.answers)
	report := status.Model{
		Workers: []status.Worker{}, Requests: m.requests, Answers: m.answers,
		Waited: m.waited, Spent: m.spent, Saturated: m.saturation.Total(now),
		Errors:     map[string]int64{"no_worker": m.unserved, "timeout": m.timeouts, "bad_reply": m.badReplies},
		Rate:       recent.Per(answers, seconds),
		Wait:       recent.Per(1000*(last.waited-first.waited).Seconds(), answers),
		Took:       recent.Per(1000*(last.spent-first.spent).Seconds(), answers),
		Saturation: min(recent.Per((last.saturated-first.saturated).Seconds(), seconds), 1),
	}
	if m.lastError != nil {
		message := secret.Foreign(m.lastError.Error(), secrets...)
		report.LastError = &status.LastError{Message: message, Time: m.failedAt.UnixNano()}
	}
	failures := last.timeouts + last.badReplies - first.timeouts - first.badReplies
	isFresh := now.Sub(m.failedAt) < freshError || m.lastHasFailed && (seconds > 0 || first.requests == 0)
	report.Failing = isFresh && float64(failures) > failingShare*float64(last.requests-first.requests)
	return report
}
