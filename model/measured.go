package model

import (
	"context"
	"errors"
	"time"

	"github.com/streamd-io/streamd/internal/wire"
)

// measured is one user of a model that has a meter.
type measured struct {
	Model
	staffed  Staffed // if it is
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
	workers := 0
	if u.staffed != nil {
		workers = u.staffed.Workers()
	}
	m.mutex.Lock()
	start := time.Now()
	m.underWay++
	m.noteLoad(start, workers)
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
	m.underWay--
	m.noteLoad(now, workers)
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
