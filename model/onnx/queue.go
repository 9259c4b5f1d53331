package onnx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/tensor"
)

var errStopped = fmt.Errorf("%w: the stream stopped before the model had run", model.ErrNoAnswer)

// runner is what a queue needs of a session.
type runner interface {
	capacity(input tensor.Tensor) (rows int, joins bool)
	answer(ctx context.Context, inputs []tensor.Tensor) ([]model.Reply, error)
}

// queue shares a session among its callers. Each request in it has a turn, so the turns bound it.
type queue struct {
	runner   runner
	workers  int  // the most runs at once
	joins    bool // requests may share a run
	provider string
	answers  atomic.Uint64

	mutex    sync.Mutex
	waiting  []*turn
	turns    int    // that have been given, and are not over
	grants   uint64 // ever
	perRun   int    // requests like the last that one run can hold
	requests []*request
	running  int
}

type request struct {
	ctx   context.Context
	input tensor.Tensor
	reply model.Reply
	err   error
	done  chan struct{}
}

// dispatch gives each free worker to the caller that was served longest ago. Where a run holds several requests,
// there are turns to fill the next ones too, but only one for each caller: a camera's second frame would grow stale.
func (q *queue) dispatch() {
	for q.turns < q.workers*max(q.perRun, 1) {
		var next *turn
		for _, t := range q.waiting {
			if (q.turns < q.workers || t.held == 0) && (next == nil || t.served < next.served) {
				next = t
			}
		}
		if next == nil {
			return
		}
		q.waiting = slices.DeleteFunc(q.waiting, func(t *turn) bool { return t == next })
		q.turns++
		q.grants++
		next.held++
		next.served, next.isGranted = q.grants, true
		close(next.granted)
	}
}

// submit returns once the model has finished with the input, even if ctx ends sooner.
func (q *queue) submit(ctx context.Context, input tensor.Tensor) (model.Reply, error) {
	r := &request{ctx: ctx, input: input, done: make(chan struct{})}
	q.mutex.Lock()
	if rows, joins := q.runner.capacity(input); joins && q.joins {
		q.perRun = rows / input.Shape[0]
	}
	q.requests = append(q.requests, r)
	if q.running < q.workers {
		q.running++
		go q.work()
	}
	q.mutex.Unlock()
	<-r.done
	return r.reply, r.err
}

func (q *queue) work() {
	for batch := q.take(); batch != nil; batch = q.take() {
		q.run(batch)
		for _, r := range batch {
			close(r.done)
		}
	}
}

// take returns the oldest request, with those that wait and can share its run. It waits for none.
func (q *queue) take() (batch []*request) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.requests) == 0 {
		q.running--
		return nil
	}
	first := q.requests[0]
	room, joins := q.runner.capacity(first.input)
	q.requests = slices.DeleteFunc(q.requests, func(r *request) bool {
		shape := r.input.Shape
		fits := r.input.DType == first.input.DType && slices.Equal(shape[1:], first.input.Shape[1:]) && shape[0] <= room
		isTaken := r == first || fits && joins && q.joins
		if isTaken {
			batch = append(batch, r)
			room -= shape[0]
		}
		return isTaken
	})
	return batch
}

func (q *queue) run(batch []*request) {
	inputs := make([]tensor.Tensor, len(batch))
	for i, r := range batch {
		inputs[i] = r.input
	}
	replies, err := q.runner.answer(batch[0].ctx, inputs)
	switch {
	case err == nil:
		q.answers.Add(uint64(len(batch)))
		for i, r := range batch {
			r.reply = replies[i]
		}
	case len(batch) > 1: // the fault may be in only one of them
		for i := range batch {
			q.run(batch[i : i+1])
		}
	case errors.Is(err, errStopped):
		batch[0].err = err
	default:
		batch[0].err = model.BadReply(err)
	}
}
