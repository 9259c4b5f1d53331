package client

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/wire"
)

// next stands in for the subscription's Next.
func (d *durable) next(ctx context.Context) (*Message, error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.sub.life, cancel)()
	var message *nats.Msg
	err := d.sub.life.Err()
	for pause := shortestPause; message == nil && err == nil; {
		err = d.retry(waiting, func() (err error) {
			message, err = d.step(waiting)
			return err
		})
		if err == nil && d.isIdle.Load() {
			grace.Sleep(waiting, pause)
			pause, err = min(2*pause, longestPause), waiting.Err()
		}
	}
	if err != nil {
		return nil, d.explain(err)
	}
	read, err := d.sub.readEntry(ctx, newEntry(message))
	if err != nil {
		d.sub.locked(func() { d.sub.skipped++ })
	}
	return read, err
}

// explain ends the subscription after an error that lasts, and returns what Next does.
func (d *durable) explain(err error) error {
	s := d.sub
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if final, isLasting := errors.AsType[lasting](err); isLasting && s.end == nil {
		s.end = final.error
		s.shut()
	}
	switch {
	case s.end != nil:
		return s.end
	case s.life.Err() != nil:
		return ErrClosed
	}
	return err
}

// step looks at the next stored message, and returns it if it is for the program.
func (d *durable) step(ctx context.Context) (message *nats.Msg, err error) {
	d.lookBegan.Store(new(time.Now()))
	defer func() {
		d.lookBegan.Store(nil)
		if err != nil {
			d.checked = time.Time{}
		}
	}()
	if err := d.finish(ctx); err != nil {
		return nil, err
	}
	if time.Since(d.checked) > checkInterval || d.conn.Stats().Reconnects != d.reconnects {
		if err := d.check(ctx); err != nil {
			return nil, err
		}
	}
	mayEnd := d.isIdle.Load() && d.haveEnded(ctx)
	stored, err := get(ctx, d.results, d.position.Load()+1, d.filter)
	if err != nil {
		return nil, err
	}
	d.isIdle.Store(stored == nil)
	if stored == nil && mayEnd {
		d.sub.locked(d.sub.finish)
		d.leave()
		return nil, lasting{ErrEnded}
	}
	if stored == nil {
		return nil, nil
	}
	message = d.live(stored)
	isWanted, isWhole := matchesAny(d.sub.patterns, message.Subject), true
	if isWanted {
		if isWhole, err = d.join(ctx, message); err != nil {
			return nil, err
		}
	}
	d.position.Store(stored.Sequence)
	d.time = stored.Time.UnixNano()
	if d.sub.ending != nil && splitSubject(message.Subject).kind == "events" {
		d.sub.noteEvent(message)
	}
	if !isWanted || !d.admit(message, stored, isWhole) {
		return nil, nil
	}
	return message, nil
}

// haveEnded reports whether the streams have, and no daemon is about to play another that it reads, or one again.
func (d *durable) haveEnded(ctx context.Context) bool {
	if left, haveEnded := d.sub.ending.timeLeft(); !haveEnded || left > 0 {
		return false
	}
	if d.sub.ending.hasWildcard {
		_, isStarting := d.ask(ctx, d.AnyStarting())
		return !isStarting
	}
	for stream := range d.sub.ending.awaited {
		if _, isStarting := d.ask(ctx, d.Starting(stream)); isStarting {
			return false
		}
	}
	return true
}

// admit counts the gap before a message, and reports whether it is to be delivered. Then it is the unfinished one.
func (d *durable) admit(message *nats.Msg, stored *jetstream.RawStreamMsg, isWhole bool) bool {
	s := d.sub
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.ending.expect(splitSubject(message.Subject).name)
	mark := wire.Mark{Position: stored.Sequence, Time: d.time, Reader: d.id, Subjects: d.subjects}
	if seq, isResult := number(message, wire.HeaderSeq); isResult {
		heard := d.history(message.Subject)
		mark.Run, mark.Seq = message.Header.Get(wire.HeaderRun), seq
		at := heard.position(mark.Run, seq)
		if seq < at.next { // the daemon has sent it again, after the server had forgotten it
			return false
		}
		missing := at.advance(seq)
		if heard.isSuperseded(message) { // the marks do not say how far that run had come
			s.skipped++
			return false
		}
		s.lose(missing, message.Subject, removed)
		mark.Lease = heard.lease
	}
	if !isWhole {
		s.lose(1, message.Subject, removed)
		return false
	}
	d.unfinished = &storedMark{Mark: mark, subject: strings.TrimPrefix(stored.Subject, d.Result(""))}
	return true
}
