package onnx

import (
	"context"
	"errors"
	"slices"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/tensor"
)

// caller is one user of a session.
type caller struct {
	*queue
	close func()
	// These are under the queue's mutex.
	served uint64 // the number of its last grant
	held   int    // turns
}

func (c *caller) Answers() uint64 { return c.answers.Load() }

func (c *caller) Close() { c.close() }

func (c *caller) Reserve(ctx context.Context) model.Turn {
	t := &turn{caller: c}
	t.wait(ctx)
	return t
}

// turn is a place among those who wait for a worker, and then the grant of one.
type turn struct {
	*caller
	granted   chan struct{}
	isGranted bool // under the queue's mutex
}

func (t *turn) wait(ctx context.Context) {
	t.mutex.Lock()
	t.granted = make(chan struct{})
	t.waiting = append(t.waiting, t)
	t.dispatch()
	t.mutex.Unlock()
	select {
	case <-t.granted:
	case <-ctx.Done():
		t.mutex.Lock()
		defer t.mutex.Unlock()
		t.waiting = slices.DeleteFunc(t.waiting, func(other *turn) bool { return other == t })
	}
}

// use reports false if the turn has been used or released.
func (t *turn) use() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	was := t.isGranted
	t.isGranted = false
	return was
}

// finish gives the worker of a used turn to the next caller.
func (t *turn) finish() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.turns--
	t.held--
	t.dispatch()
}

func (t *turn) Release() {
	if t.use() {
		t.finish()
	}
}

func (t *turn) Infer(ctx context.Context, message wire.Message) (model.Reply, error) {
	defer t.Release()
	tensors, err := tensor.Load(message.Body.Data)
	input := tensors["image"]
	if err != nil || len(input.Shape) == 0 || len(input.Data) == 0 {
		return model.Reply{}, model.BadReply(errors.Join(errors.New("the request has no image"), err))
	}
	for ctx.Err() == nil {
		if t.use() {
			defer t.finish()
			return t.submit(ctx, input)
		}
		t.wait(ctx)
	}
	return model.Reply{}, errStopped
}

// broken is a model that could not be loaded.
type broken struct{ cause error }

func (b broken) Reserve(context.Context) model.Turn { return b }
func (broken) Answers() uint64                      { return 0 }
func (broken) Close()                               {}
func (broken) Release()                             {}

func (b broken) Infer(context.Context, wire.Message) (model.Reply, error) {
	return model.Reply{}, model.BadReply(b.cause)
}
