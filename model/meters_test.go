package model_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/test/testnats"
)

// measure opens the model m, and returns it with the way to wait for a state of it.
func (s *site) measure(timeout time.Duration) (model.Model, func(string, func(status.Model) bool)) {
	meters := &model.Meters{}
	m := meters.Measure(s.daemon())(plan.Model{Subject: "m", Timeout: timeout, InFlight: 8})
	s.t.Cleanup(func() {
		m.Close()
		if _, isInUse := meters.Read("m"); isInUse {
			s.t.Error("a model that nobody uses is still listed")
		}
	})
	return m, func(what string, holds func(status.Model) bool) {
		s.t.Helper()
		testnats.Eventually(s.t, what, func() bool {
			report, _ := meters.Read("m")
			return holds(report)
		})
	}
}

func TestIdleWorkersAreCountedAndDeadOnesAreNot(t *testing.T) {
	t.Parallel()
	s, finish := newSite(t), make(chan struct{})
	work := func(*client.Message) { <-finish }
	stopFirst, stopSecond := s.serve(1, work), s.serve(2, work)
	m, await := s.measure(time.Minute)
	await("two are ready with no frame", func(r status.Model) bool { return len(r.Workers) == 2 && r.Requests == 0 })
	go s.mustInfer(m)
	await("one is busy", func(r status.Model) bool { return r.Workers[0].Busy != r.Workers[1].Busy })
	go s.mustInfer(m)
	await("it is at its limit once both are", func(r status.Model) bool { return r.Saturated > 100*time.Millisecond })
	close(finish)
	await("it has answered", func(r status.Model) bool { return r.Answers == 2 && r.Took > 0 && !r.Plain && !r.Absent })
	stopFirst()
	stopSecond()
	await("none is left", func(r status.Model) bool { return r.Absent && len(r.Workers) == 0 })
}

func TestOnlyARequestShowsWhetherAQueueGroupHasMembers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m, await := s.measure(time.Minute)
	await("nothing is known", func(r status.Model) bool { return !r.Absent && !r.Plain })
	_, _ = infer(t.Context(), m.Reserve(t.Context()), "s")
	await("there is nobody", func(r status.Model) bool { return r.Absent && !r.Failing && r.Errors["no_worker"] == 1 })
	s.subscribe("m", true)
	s.mustInfer(m)
	await("it answers", func(r status.Model) bool { return r.Plain && !r.Absent && !r.Failing && len(r.Workers) == 0 })
	model.Reject(m, errors.New("no boxes at https://user:hush@host.example/"))
	await("its answer is of no use", func(r status.Model) bool {
		return r.Failing && r.Errors["bad_reply"] == 1 && r.LastError.Message == "no boxes at https://***@host.example/"
	})
}

func TestASlowQueueGroupIsFailingAndNotAbsent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.subscribe("m", false)
	m, await := s.measure(50 * time.Millisecond)
	_, _ = infer(t.Context(), m.Reserve(t.Context()), "s")
	await("it is late", func(r status.Model) bool { return r.Failing && !r.Absent && r.Errors["timeout"] == 1 })
}

// instant is a model that costs nothing.
type instant struct{ model.Model }

func (i instant) Reserve(context.Context) model.Turn { return i }
func (instant) Release()                             {}
func (instant) Infer(context.Context, wire.Message) (model.Reply, error) {
	return model.Reply{}, nil
}

func BenchmarkMeter(b *testing.B) {
	m := new(model.Meters).Measure(func(plan.Model) model.Model { return instant{} })(plan.Model{InFlight: 2})
	b.ReportAllocs()
	for b.Loop() {
		_, _ = m.Reserve(b.Context()).Infer(b.Context(), wire.Message{})
	}
}
