package onnx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/tensor"
)

// slow takes a second for each run, and fails on a row of 99.
type slow struct {
	rows  int
	mutex sync.Mutex
	runs  [][]byte
}

func (s *slow) capacity(tensor.Tensor) (int, bool) { return s.rows, true }

func (s *slow) answer(_ context.Context, inputs []tensor.Tensor) (replies []model.Reply, err error) {
	var run []byte
	for _, input := range inputs {
		run = append(run, input.Data...)
		replies = append(replies, model.Reply{Text: fmt.Sprint(input.Data[0])})
	}
	s.mutex.Lock()
	s.runs = append(s.runs, run)
	s.mutex.Unlock()
	time.Sleep(time.Second)
	if slices.Contains(run, 99) {
		return nil, errors.New("bad row")
	}
	return replies, nil
}

// ask has each camera, one after the other, send its number so many times. It is as eager as a chain is.
func ask(t *testing.T, q *queue, times int, cameras ...byte) {
	var all sync.WaitGroup
	for _, camera := range cameras {
		c := &caller{queue: q}
		all.Go(func() {
			for range times {
				turn := c.Reserve(t.Context())
				all.Go(func() {
					reply, err := turn.Infer(t.Context(), requestOf(t, tensor.Of([]uint8{camera}, 1, 1, 1, 1)))
					if camera == 99 && !errors.Is(err, model.ErrBadReply) || camera != 99 && reply.Text != fmt.Sprint(camera) {
						t.Errorf("camera %d gets %q and %v", camera, reply.Text, err)
					}
				})
			}
		})
		synctest.Wait()
	}
	all.Wait()
}

func TestTurnsAndBatches(t *testing.T) {
	for name, c := range map[string]struct {
		rows, workers, times int
		joins                bool
		cameras              []byte
		want                 string
	}{
		"the longest wait comes first":  {1, 1, 2, true, []byte{1, 2, 3}, "[[1] [2] [3] [1] [2] [3]] in 6s"},
		"workers run side by side":      {1, 3, 1, true, []byte{1, 2, 3}, "[[1] [2] [3]] in 1s"},
		"one stream keeps all busy":     {4, 3, 6, false, []byte{1}, "[[1] [1] [1] [1] [1] [1]] in 2s"},
		"those that wait share a run":   {4, 1, 1, true, []byte{1, 2, 3, 4}, "[[1] [2 3 4]] in 2s"},
		"a lone camera queues no frame": {4, 1, 3, true, []byte{1}, "[[1] [1] [1]] in 3s"},
		"an export joins nothing":       {4, 1, 1, false, []byte{1, 2, 3}, "[[1] [2] [3]] in 3s"},
		"a bad frame fails alone":       {4, 1, 1, true, []byte{1, 99, 3}, "[[1] [99 3] [99] [3]] in 4s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			runner, start := &slow{rows: c.rows}, time.Now()
			q := &queue{runner: runner, workers: c.workers, joins: c.joins}
			ask(t, q, c.times, c.cameras...)
			if got := fmt.Sprint(runner.runs, " in ", time.Since(start)); got != c.want || q.turns != 0 {
				t.Errorf("%s: got %s with %d turns left, want %s", name, got, q.turns, c.want)
			}
		})
	}
}

func TestATurnIsNeverLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &queue{runner: &slow{rows: 1}, workers: 1}
		c, request := &caller{queue: q}, requestOf(t, tensor.Of([]uint8{7}, 1, 1, 1, 1))
		first := c.Reserve(t.Context())
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := c.Reserve(ctx).Infer(ctx, request); !errors.Is(err, model.ErrNoAnswer) {
			t.Errorf("with no worker free, it gives %v", err)
		}
		first.Release()
		first.Release()
		for range 2 {
			if reply, err := first.Infer(t.Context(), request); reply.Text != "7" {
				t.Errorf("a spent turn gives %v", err)
			}
		}
		if q.turns != 0 || len(q.waiting) != 0 || c.Answers() != 2 {
			t.Errorf("%d turns are out and %d wait, after %d answers", q.turns, len(q.waiting), c.Answers())
		}
	})
}
