package chain

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/stages"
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
	model    model.Model
	link     string
	subject  string
	timeout  time.Duration
	inFlight int
	checker  stages.ReplyChecker // the next stage, if that is one
	next     string              // its name
	// accept refuses a reply that cannot be shared out among the rows. It is nil if they are all one frame's.
	accept func(*item, model.Reply) error
	seq    uint64
	// A camera's frames that arrived before this, in Unix nanoseconds, have been held up by a file in their batch.
	staleBefore atomic.Int64
	// Each kind of trouble is logged once a minute.
	badReplies, silences rate.Sometimes
}

// newInference opens the model of the first of the stages.
func (c *chain) newInference(later []stages.Named) *inference {
	keys := later[0].Later.(stages.Inference).Model()
	n := &inference{chain: c, link: later[0].Name, subject: keys.Subject, timeout: keys.Timeout, inFlight: keys.InFlight}
	n.model = c.openModel(keys)
	if len(later) > 1 {
		n.checker, _ = later[1].Later.(stages.ReplyChecker)
		n.next = later[1].Name
	}
	n.badReplies.Interval, n.silences.Interval = time.Minute, time.Minute
	return n
}

func (n *inference) nodes() []node {
	return []node{{work: n.send, inline: true}, {work: n.collect, always: true}}
}

func (n *inference) request(it *item) (wire.Message, error) {
	request, err := n.seal(it, n.seq)
	if err == nil {
		n.seq++
	}
	return request, err
}

func (n *inference) send(it *item) error {
	request, err := n.request(it)
	if err != nil {
		return err
	}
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
	defer it.timeIn(meter.Model, n.link, time.Now())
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
			it.explain(err, "no detector answers on "+n.subject)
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
	text := cause.Error()
	if !errors.As(cause, new(modelError)) {
		text = "the model's replies cannot be used: " + text
	}
	it.explain(cause, text)
	n.badReplies.Do(func() { n.log.Warn("a detector's reply cannot be used", "cause", cause) })
}

func (n *inference) ask(it *item, request wire.Message) error {
	reply, err := it.turn.Infer(n.lastChance, request)
	if errors.Is(err, model.ErrBadReply) {
		return modelError(n.link + ": " + secret.Foreign(err.Error(), it.passwords()...))
	}
	if err != nil {
		return err
	}
	if err := n.check(it, reply); err != nil {
		reply.Release()
		model.Reject(n.model, err)
		return model.BadReply(err)
	}
	it.Tensors, it.Text, it.freeReply = reply.Outputs, reply.Text, reply.Release
	return nil
}

func (n *inference) check(it *item, reply model.Reply) error {
	if n.checker != nil {
		if reply.Outputs == nil {
			return fmt.Errorf("%s needs tensors, and the reply is text, not a safetensors file: %.60q", n.next, reply.Text)
		}
		if err := n.checker.CheckReply(reply.Outputs, it.Image, len(it.Samples)); err != nil {
			return err
		}
	}
	switch {
	case it.output == nil:
		return n.split(it, reply)
	case n.accept != nil:
		return n.accept(it, reply)
	}
	return nil
}
