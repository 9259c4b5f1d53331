package chain

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

const (
	askAgainAfter = 100 * time.Millisecond
	// maxBadReplies to one frame of a file end it. Asking again may reach a worker that is sound.
	maxBadReplies = 10
	// maxPassedOver is how often a file's frame may go unanswered while the model answers others, once the
	// Patience is over too. An overloaded worker passes over sound frames, but not the same one for so long.
	maxPassedOver = 20
)

// inference hands items to a model. One node sends them, and the next takes them back in the same order.
type inference struct {
	*chain
	link    string
	timeout time.Duration
	checker stages.ReplyChecker // the next stage, if that is one
	seq     uint64
	// A camera's frames that arrived before this, in Unix nanoseconds, have been held up by a file in their batch.
	staleBefore atomic.Int64
	// Each kind of trouble is logged once a minute.
	badReplies, silences rate.Sometimes
}

func (n *inference) nodes() []node {
	n.badReplies.Interval, n.silences.Interval = time.Minute, time.Minute
	return []node{{work: n.send, inline: true}, {work: n.collect, always: true}}
}

func (n *inference) send(it *item) error {
	request, err := n.seal(it, n.seq)
	if err != nil {
		return err
	}
	n.seq++
	if it.turn == nil {
		it.turn = n.model.Reserve(n.lastChance)
	}
	outcome := make(chan error, 1)
	it.outcome = outcome
	go func() { outcome <- n.insist(it, request) }()
	return nil
}

func (n *inference) collect(it *item) error {
	err := it.await()
	it.shed(meter.Detector, func(part *item) bool { return err == nil && part.arrivedBefore(n.staleBefore.Load()) })
	return err
}

// insist asks once about a camera's frame, and about a file's until there is no more hope.
func (n *inference) insist(it *item, request wire.Message) error {
	defer it.time(n.link, time.Now())
	start := time.Now()
	heard, answers := start, n.model.Answers()
	bad, passedOver := 0, 0
	for tries := 1; ; tries++ {
		err := n.ask(it, request)
		if tries > 1 {
			n.staleBefore.Store(time.Now().Add(-n.timeout).UnixNano())
		}
		before := answers
		answers = n.model.Answers()
		switch {
		case err == nil:
			return nil
		case errors.Is(err, wire.ErrUnavailable):
			heard = time.Now() // a file waits for NATS however long it takes
		case errors.Is(err, model.ErrBadReply):
			bad++
			n.noteBadReply(it, err)
		case n.ctx.Err() == nil:
			n.silences.Do(func() { n.log.Warn("waiting for a detector", "cause", err) })
			if answers != before {
				heard = time.Now()
				passedOver++
			}
		}
		switch {
		case it.isLive() || n.ctx.Err() != nil || bad == maxBadReplies || time.Since(heard) >= n.Patience:
			return err
		case passedOver >= maxPassedOver && time.Since(start) >= n.Patience:
			return fmt.Errorf("it was sent %d times, while others were answered: %w", tries, err)
		}
		it.block(reasonFor(err))
		grace.Sleep(n.ctx, askAgainAfter/2+rand.N(askAgainAfter)) // in step, the same frames would always come last
	}
}

func (n *inference) noteBadReply(it *item, cause error) {
	for _, each := range it.frames() {
		each.output.Meter.BadReply()
	}
	n.badReplies.Do(func() { n.log.Warn("a detector's reply cannot be used", "cause", cause) })
}

func (n *inference) ask(it *item, request wire.Message) error {
	reply, err := it.turn.Infer(n.lastChance, request)
	if err != nil {
		return err
	}
	if n.checker != nil {
		err = n.checker.CheckReply(reply.Outputs, it.Image, len(it.Samples))
	}
	if err == nil && it.output == nil {
		err = n.split(it, reply.Outputs)
	}
	if err != nil {
		reply.Release()
		return model.BadReply(err)
	}
	it.Tensors, it.Text, it.freeReply = reply.Outputs, reply.Text, reply.Release
	return nil
}

// split gives each frame of a batch its rows of the outputs.
func (n *inference) split(batch *item, outputs map[string]tensor.Tensor) error {
	total, first := len(batch.Samples), 0
	for _, part := range batch.parts {
		rows := len(part.Samples)
		part.Tensors = map[string]tensor.Tensor{}
		for name, t := range outputs {
			if len(t.Shape) > 0 && t.Shape[0] == total {
				size := len(t.Data) / total
				shape := slices.Concat([]int{rows}, t.Shape[1:])
				part.Tensors[name] = tensor.Tensor{DType: t.DType, Shape: shape, Data: t.Data[first*size:][:rows*size]}
			} else if n.checker == nil { // a checker has found all that its stage needs
				return fmt.Errorf("each output for this batch must be [%d,…], and %.40q is %v", total, name, t.Shape)
			}
		}
		first += rows
	}
	return nil
}
