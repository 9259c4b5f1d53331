package model_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

type outputs = map[string]tensor.Tensor

// site is a NATS server, with daemons and workers for the model m.
type site struct {
	t   *testing.T
	url string
}

func newSite(t *testing.T) *site {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	return &site{t, testnats.Start(t, &server.Options{}).ClientURL()}
}

func (s *site) daemon() model.Opener {
	link, err := sink.Connect(s.url, "streamd", 1<<20)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(link.Close)
	return model.OverNATS(link)
}

func answerOf(worker int32) outputs { return outputs{"worker": tensor.Of([]int32{worker}, 1)} }

// serve starts a worker that asks, and that calls work before each answer.
func (s *site) serve(number int32, work func(*client.Message)) (stop func()) {
	conn := testnats.Connect(s.t, s.url)
	var serving sync.WaitGroup
	serving.Go(func() {
		_ = client.Serve(s.t.Context(), conn, "m", func(_ context.Context, request *client.Message) (outputs, error) {
			work(request)
			return answerOf(number), nil
		})
	})
	s.t.Cleanup(serving.Wait)
	testnats.Eventually(s.t, "it listens", func() bool { return conn.NumSubscriptions() >= 4 && conn.Flush() == nil })
	return conn.Close
}

// subscribe is for what does not ask. It answers as the worker 0, unless it only watches.
func (s *site) subscribe(subject string, answers bool) {
	conn := testnats.Connect(s.t, s.url)
	body, _ := tensor.Encode(nil, answerOf(0))
	_, err := conn.QueueSubscribe(subject, fmt.Sprint(answers), func(request *nats.Msg) {
		if answers {
			_ = request.Respond(body)
		}
	})
	if err := errors.Join(err, conn.Flush()); err != nil {
		s.t.Fatal(err)
	}
}

// infer returns the worker that has answered.
func infer(ctx context.Context, turn model.Turn, stream string) (int32, error) {
	message := wire.Message{Metadata: tensor.Metadata{Samples: []tensor.Sample{{Stream: stream}}}}
	message.Body.Data, _ = tensor.Encode(&message.Metadata, outputs{"image": tensor.Of([]uint8{1}, 1)})
	reply, err := turn.Infer(ctx, message)
	if err != nil {
		return -1, err
	}
	values, err := tensor.Values[int32](reply.Outputs["worker"])
	return values[0], err
}

func (s *site) mustInfer(m model.Model) int32 {
	worker, err := infer(s.t.Context(), m.Reserve(s.t.Context()), "s")
	if err != nil {
		s.t.Error(err)
	}
	return worker
}

func idle(*client.Message) {}

func TestASlowWorkerHasNoQueueAndServesAllCallersInTurn(t *testing.T) {
	for _, daemons := range []int{1, 3} {
		t.Run(fmt.Sprint(daemons, " daemons"), func(t *testing.T) {
			const callers, each = 6, 4
			s := newSite(t)
			var order []string
			var granted, longestQueue atomic.Int64
			s.serve(1, func(request *client.Message) {
				if request.Subject != "m" {
					t.Errorf("a request came on %s", request.Subject)
				}
				order = append(order, request.Samples[0].Stream)
				if len(order) > callers { // several daemons that start at once may each get a turn
					longestQueue.Store(max(longestQueue.Load(), granted.Load()-int64(len(order))))
				}
				time.Sleep(100 * time.Millisecond) // the model's own time
			})
			var openers []model.Opener
			for range daemons {
				openers = append(openers, s.daemon())
			}
			var calling sync.WaitGroup
			for i := range callers {
				m := openers[i%daemons](plan.Model{Subject: "m", Timeout: time.Minute})
				calling.Go(func() {
					for range each {
						turn := m.Reserve(t.Context())
						granted.Add(1)
						if _, err := infer(t.Context(), turn, fmt.Sprint(i)); err != nil {
							t.Error(err)
						}
					}
				})
			}
			calling.Wait()
			firstHalf := slices.Compact(slices.Sorted(slices.Values(order[:len(order)/2])))
			if longestQueue.Load() > int64(daemons) || len(order) != callers*each || len(firstHalf) != callers {
				t.Errorf("up to %d requests waited, and the order was %v", longestQueue.Load(), order)
			}
		})
	}
}

func TestADaemonThatStartsWaitsForAWorkerThatAnotherKeepsBusy(t *testing.T) {
	s := newSite(t)
	requests := make(chan struct{})
	s.serve(1, func(*client.Message) {
		<-requests // once to show that it has begun, and once to end
		<-requests
	})
	first := s.daemon()(plan.Model{Subject: "m", Timeout: time.Minute})
	second := s.daemon()(plan.Model{Subject: "m", Timeout: time.Minute})
	var calling sync.WaitGroup
	calling.Go(func() { s.mustInfer(first) })
	requests <- struct{}{}
	calls, err := testnats.Connect(t, s.url).SubscribeSync(wire.CallSubject("m"))
	calling.Go(func() { s.mustInfer(second) })
	for i := 0; i < 3 && err == nil; i++ {
		_, err = calls.NextMsg(10 * time.Second)
	}
	close(requests)
	calling.Wait()
	if err != nil {
		t.Errorf("the second daemon has stopped calling: %v", err)
	}
}

func TestACallerThatGaveUpWaitingKeepsItsPlace(t *testing.T) {
	s := newSite(t)
	s.serve(1, func(*client.Message) { time.Sleep(100 * time.Millisecond) }) // the model's own time
	open := s.daemon()
	served := open(plan.Model{Subject: "m", Timeout: time.Minute})
	starved := open(plan.Model{Subject: "m", Timeout: time.Minute})
	s.mustInfer(served)
	held := served.Reserve(t.Context())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	starved.Reserve(ended).Release()

	first := make(chan model.Model, 2)
	for _, m := range []model.Model{served, starved} {
		go func() {
			defer m.Reserve(t.Context()).Release()
			first <- m
		}()
	}
	testnats.Eventually(t, "both wait", func() bool { return model.Waiting(served) == 2 })
	held.Release()
	if <-first != starved {
		t.Error("the one that has been served came first")
	}
	<-first
}

func TestAFastWorkerTakesSeveralRequestsAtOnce(t *testing.T) {
	s := newSite(t)
	s.serve(1, idle)
	m := s.daemon()(plan.Model{Subject: "m", Timeout: time.Hour})
	testnats.Eventually(t, "three turns are there with no request sent", func() bool {
		s.mustInfer(m)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for range 3 {
			defer m.Reserve(ctx).Release()
		}
		return ctx.Err() == nil
	})
}

func TestAHungWorkerGetsNothingMore(t *testing.T) {
	s := newSite(t)
	var hangs atomic.Bool
	s.serve(1, func(*client.Message) {
		if hangs.Load() {
			<-t.Context().Done()
		}
	})
	s.serve(2, idle)
	open := s.daemon()
	patient := open(plan.Model{Subject: "m", Timeout: time.Minute})
	hasty := open(plan.Model{Subject: "m", Timeout: 300 * time.Millisecond})
	testnats.Eventually(t, "the first has worked", func() bool { return s.mustInfer(patient) == 1 })
	hangs.Store(true)
	testnats.Eventually(t, "a request has been lost to it", func() bool {
		_, err := infer(t.Context(), hasty.Reserve(t.Context()), "s")
		return errors.Is(err, model.ErrNoAnswer)
	})
	for range 200 {
		if worker := s.mustInfer(patient); worker != 2 {
			t.Fatalf("worker %d has answered", worker)
		}
	}
}

func TestWithOnlyAHungWorkerOrNoneTheErrorSaysWhich(t *testing.T) {
	s := newSite(t)
	m := s.daemon()(plan.Model{Subject: "m", Timeout: 100 * time.Millisecond})
	says := func(words string) {
		t.Helper()
		testnats.Eventually(t, words, func() bool {
			_, err := infer(t.Context(), m.Reserve(t.Context()), "s")
			return errors.Is(err, model.ErrNoAnswer) && strings.Contains(err.Error(), words)
		})
	}
	says("no detector listens on m")
	stop := s.serve(1, func(*client.Message) { <-t.Context().Done() })
	says("no detector on m is ready")
	stop()
	says("no detector listens on m")
}

func TestARequestForAWorkerThatHasGoneFindsAnother(t *testing.T) {
	s := newSite(t)
	stop := s.serve(1, idle)
	m := s.daemon()(plan.Model{Subject: "m", Timeout: time.Minute})
	s.mustInfer(m)
	turn := m.Reserve(t.Context())
	stop()
	s.serve(2, idle)
	if worker, err := infer(t.Context(), turn, "s"); worker != 2 {
		t.Errorf("worker %d has answered (%v)", worker, err)
	}
}

func TestAPlainMemberWorksBesideOneThatAsks(t *testing.T) {
	s := newSite(t)
	s.serve(1, idle)
	s.subscribe("m", true)
	m := s.daemon()(plan.Model{Subject: "m", Timeout: time.Hour})
	testnats.Eventually(t, "the one that asks has answered", func() bool { return s.mustInfer(m) == 1 })
	for range wire.MaxRoom { // so it has no room
		defer m.Reserve(t.Context()).Release()
	}
	testnats.Eventually(t, "the plain one has answered", func() bool { return s.mustInfer(m) == 0 })
}

func TestSomeoneWhoWatchesEverySubjectCostsNoRequest(t *testing.T) {
	for worker := range int32(2) {
		s := newSite(t)
		s.subscribe(">", false)
		if worker == 0 {
			s.subscribe("m", true)
		} else {
			s.serve(worker, idle)
		}
		m := s.daemon()(plan.Model{Subject: "m", Timeout: time.Hour})
		for range 50 {
			if got := s.mustInfer(m); got != worker {
				t.Fatalf("worker %d has answered", got)
			}
		}
	}
}
