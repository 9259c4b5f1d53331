// Package model runs a tensor through a model, whose workers all streams share. It is not for other programs.
package model

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

var (
	// ErrNoAnswer means that no worker replied to a request.
	ErrNoAnswer = errors.New("no answer")
	// errNoWorker is an ErrNoAnswer for which there was nobody to ask.
	errNoWorker = fmt.Errorf("%w", ErrNoAnswer)
	// ErrBadReply marks a reply that cannot be used.
	ErrBadReply = errors.New("bad reply")
)

// Model is one output's or batch's way to a model. Any goroutine may use it.
type Model interface {
	// Reserve waits until a worker is about to be free, or until ctx ends or there is no hope of one.
	// Of those who wait, the one that was served longest ago comes first.
	Reserve(ctx context.Context) Turn
	// Answers counts the replies of its workers, to anyone.
	Answers() uint64
	// Close says that no more requests will come.
	Close()
}

// Turn is the right to send one request.
type Turn interface {
	// Infer returns the model's outputs. A turn that has been used or released first waits for another.
	Infer(ctx context.Context, request wire.Message) (Reply, error)
	// Release gives the turn to someone else, unless it has been used.
	Release()
}

// Reply is a model's outputs, which stay as they are until Release is called.
type Reply struct {
	Outputs map[string]tensor.Tensor
	Text    string // instead of Outputs
	Release func()
}

// Opener returns a way to a model, which must be closed.
type Opener func(plan.Model) Model

// BadReply returns an error that reads like its cause, and is ErrBadReply.
func BadReply(cause error) error { return badReply{cause} }

type badReply struct{ error }

func (badReply) Is(target error) bool { return target == ErrBadReply }
