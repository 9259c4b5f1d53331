package model

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/streamd-io/streamd/internal/recent"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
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
	window        recent.Window[totals]
	lastError     error
	failedAt      time.Time
	lastHasFailed bool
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

// measured is one user of a model that has a meter.
type measured struct {
	Model
	meter    *meter
	close    func()
	inFlight int
	underWay int // under the meter's mutex
}

func (u *measured) Close() {
	u.close()
	u.Model.Close()
}

func (u *measured) Reserve(ctx context.Context) Turn {
	m := u.meter
	m.mutex.Lock()
	start := time.Now()
	m.saturation.Start(start)
	m.mutex.Unlock()

	turn := u.Model.Reserve(ctx)

	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := time.Now()
	m.saturation.Stop(now)
	return &measuredTurn{Turn: turn, user: u, waited: now.Sub(start)}
}

// Reject counts an answer that has turned out to be of no use among a model's errors.
func Reject(from Model, cause error) {
	if u, is := from.(*measured); is {
		m := u.meter
		m.mutex.Lock()
		defer m.mutex.Unlock()
		now := time.Now()
		m.fail(now, cause)
		m.window.Note(now, m.totals)
	}
}

type measuredTurn struct {
	Turn
	user   *measured
	waited time.Duration
}

func (t *measuredTurn) Infer(ctx context.Context, request wire.Message) (Reply, error) {
	u, m := t.user, t.user.meter
	m.mutex.Lock()
	start := time.Now()
	u.underWay++
	if u.underWay == u.inFlight { // a queue group takes all that it is sent, so only this shows that it lags
		m.saturation.Start(start)
	}
	m.mutex.Unlock()

	reply, err := t.Turn.Infer(ctx, request)

	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := time.Now()
	if u.underWay == u.inFlight {
		m.saturation.Stop(now)
	}
	u.underWay--
	switch {
	case err == nil:
		m.answers++
		m.waited += t.waited
		m.spent += now.Sub(start)
		m.lastHasFailed = false
	case ctx.Err() != nil || errors.Is(err, wire.ErrUnavailable): // neither is the model's doing
		return reply, err
	default:
		m.fail(now, err)
	}
	m.requests++
	m.saturated = m.saturation.Total(now)
	m.window.Note(now, m.totals)
	return reply, err
}
