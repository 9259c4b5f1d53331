package chain

import (
	"errors"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/natsconn"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/pipeline/meter"
)

const publishAgainAfter = 50 * time.Millisecond

// publisher is the node that sends an item's message to the sink.
type publisher struct {
	*chain
	encode func(it *item, seq uint64) (wire.Message, error)
	repack func(*item) error // makes a batch anew of the parts that it has left
	inline bool              // as for a node
	seq    uint64
	// A camera's frames that arrived before this, in Unix nanoseconds, have waited behind a message for too long.
	staleBefore int64
}

func (p *publisher) timedPublish(it *item) error {
	defer it.timeIn(meter.Reader, "publish", time.Now())
	return p.publish(it)
}

// publish waits for NATS with a file's frames. A camera's must not grow stale, even in the same batch.
func (p *publisher) publish(it *item) error {
	defer p.noteHoldUp(time.Now())
	message, err := p.encode(it, p.seq)
	if err != nil {
		return err
	}
	message.Live = it.isLive()
	p.adviseSharing(it, message)
	isKept, err := p.keep(it, message)
	if err != nil {
		p.seq++
		return err
	}
	err = wire.ErrUnavailable
	if !slices.ContainsFunc(it.frames(), p.isStale) {
		err = p.send(it, message)
	}
	for allowed := time.Now(); errors.Is(err, wire.ErrUnavailable) && !it.isLive() && p.ctx.Err() == nil; {
		if !errors.Is(err, natsconn.ErrRefused) {
			allowed = time.Now()
		} else if time.Since(allowed) >= p.Patience {
			break
		}
		if it.shed(meter.NATS, (*item).isLive) {
			if err := p.repack(it); err != nil {
				return err
			}
			return p.publish(it)
		}
		it.block(meter.NATS)
		grace.Sleep(p.ctx, publishAgainAfter)
		err = p.send(it, message)
	}
	if err == nil || isKept || errors.Is(err, wire.ErrUnconfirmed) { // no two messages may arrive with one seq
		p.seq++
	}
	return err
}

// isStale is never true of a result, which is worth having however late.
func (p *publisher) isStale(frame *item) bool {
	return frame.output.Pipeline.EndsInFrames() && frame.arrivedBefore(p.staleBefore)
}

// send hands a message to the sink: at once, or when the readers have room for it if they must get it.
func (p *publisher) send(it *item, message wire.Message) error {
	isFirstOfFile := func(each *item) bool { return !each.frame.Live && each.output.owner.Settings.AwaitsSubscribers() }
	if p.seq == 0 && slices.ContainsFunc(it.frames(), isFirstOfFile) && !p.Flows.HasSubscribers() {
		return wire.ErrUnavailable
	}
	send := func(m wire.Message) error { return p.noteRefusal(p.Sink.Send(p.route, m)) }
	if !slices.ContainsFunc(it.frames(), (*item).mustBeRead) {
		return send(message)
	}
	hold := func() (release func()) { return func() {} }
	if buffer := it.buffer; message.Body.Hold != nil { // the body lies in it
		hold = func() (release func()) {
			buffer.Hold()
			return buffer.Release
		}
	}
	return p.readers.Send(p.ctx, message, hold, send)
}

// noteRefusal keeps the outcome of a message for the status, if it is a want of permission, and returns it.
func (c *chain) noteRefusal(err error) error {
	if errors.Is(err, natsconn.ErrRefused) {
		c.refusal.Store(new(err.Error()))
	} else {
		c.refusal.Store(nil)
	}
	return err
}

// mustBeRead reports whether a frame's message waits for slow readers: a file's results do, and all of an unpaced file.
func (it *item) mustBeRead() bool {
	return !it.frame.Live && (!it.output.owner.Settings.Pace || !it.output.Pipeline.EndsInFrames())
}

func (p *publisher) noteHoldUp(start time.Time) {
	if time.Since(start) > p.MaxHoldUp {
		p.staleBefore = time.Now().Add(-p.MaxHoldUp).UnixNano()
	}
}
