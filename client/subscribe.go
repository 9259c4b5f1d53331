package client

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

// ErrClosed is returned by Next once the subscription or its connection is closed.
var ErrClosed = errors.New("the subscription is closed")

// Subscription gives a slow reader the newest frame of a camera or a paced file, and all of everything else, in order.
// A file waits for it, and a camera's results are kept for 30 s.
type Subscription struct {
	*receiver
	patterns      []string
	subscriptions []*nats.Subscription
	stop          func() // ends the receiver's life
	wake          chan struct{}
	durable       *durable // which then reads in its place

	// These are under the receiver's mutex.
	ending *ending
	end    error // what Next returns from now on
}

// Subscribe listens on a subject, such as detections.gate or frames.>. Unless the daemon's prefix is streamd, the
// subject must start with it. When Subscribe returns, the server knows of the subscription.
func Subscribe(conn *nats.Conn, subject string, more ...Option) (*Subscription, error) {
	o := options{subjects: []string{subject}}
	for _, set := range more {
		set(&o)
	}
	s := &Subscription{wake: make(chan struct{}, 1)}
	for _, each := range o.subjects {
		pattern := completeSubject(each)
		if err := checkPattern(pattern); err != nil {
			return nil, err
		}
		s.patterns = append(s.patterns, pattern)
	}
	life, stop := context.WithCancel(context.Background())
	s.receiver, s.stop = newReceiver(life, conn, o), stop
	if o.untilEnd {
		s.ending = newEnding(s.patterns, s.histories)
	}
	listen := s.listen
	if o.durable != nil {
		listen = s.listenDurably
	}
	if err := listen(o); err != nil {
		_ = s.Close()
		return nil, err
	}
	go s.beat()
	return s, nil
}

func (s *Subscription) listen(o options) error {
	var errs []error
	subscribe := func(subject, queue string, handle nats.MsgHandler) {
		subscription, err := s.conn.QueueSubscribe(subject, queue, func(message *nats.Msg) {
			handle(message)
			s.signal()
		})
		if err == nil {
			s.subscriptions = append(s.subscriptions, subscription)
			err = subscription.SetPendingLimits(maxWaiting, maxWaitingBytes)
		}
		errs = append(errs, err)
	}
	subscribe(s.flows.inbox, "", func(answer *nats.Msg) { s.inOrder(func() { s.receiveAnswer(answer) }) })
	if s.ending != nil {
		for _, subject := range s.ending.subjects {
			subscribe(subject, "", s.receiveEnd)
		}
	}
	for i, pattern := range s.patterns {
		subscribe(wire.ReadersPrefix+pattern, "", s.noteCall)
		subscribe(pattern, o.queue, func(message *nats.Msg) {
			if !matchesAny(s.patterns[:i], message.Subject) { // it belongs to the first
				s.noteMessage(message)
			}
		})
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	s.subscriptions[0].SetClosedHandler(func(string) { s.stop() })
	return s.conn.Flush()
}

func (s *Subscription) beat() {
	defer s.rings.Close()
	for ticks := time.Tick(heartbeat); s.life.Err() == nil; {
		select {
		case <-ticks:
			s.locked(func() {
				for _, subject := range s.flows.beat() {
					s.ending.abandon(subject)
					s.signal()
				}
			})
		case <-s.life.Done():
		}
	}
}

func (s *Subscription) noteMessage(message *nats.Msg) {
	parts := splitSubject(message.Subject)
	isRequest := !slices.Contains(kinds, parts.kind) || strings.HasPrefix(message.Subject, nats.InboxPrefix)
	if isRequest { // which a wide pattern matches too
		return
	}
	s.receive(message, parts.kind)
	if s.ending != nil && parts.kind != "batches" {
		s.locked(func() { s.ending.expect(parts.name) })
	}
	if s.ending != nil && parts.kind == "events" && s.seesAll {
		s.noteEvent(message)
	}
}

func (s *Subscription) noteCall(call *nats.Msg) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.ending.noteStart(call.Header.Get(wire.HeaderStream), call.Header.Get(wire.HeaderRun))
	s.receiveCall(call)
}

// receiveEnd leaves an event that the reader gets too until that is in the backlog.
func (s *Subscription) receiveEnd(message *nats.Msg) {
	if !s.seesAll || !matchesAny(s.patterns, message.Subject) {
		s.noteEvent(message)
	}
}

func (s *Subscription) noteEvent(message *nats.Msg) {
	if read, err := readEvent(message); err == nil {
		s.locked(func() { s.ending.note(read.Event) })
	}
}

func (s *Subscription) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Next waits for a message, which the caller should release.
// After an error about one message, the subscription is still good.
func (s *Subscription) Next(ctx context.Context) (*Message, error) {
	if s.durable != nil {
		return s.durable.next(ctx)
	}
	for {
		e, err := s.await(ctx)
		if err != nil {
			return nil, err
		}
		message, err := s.readEntry(ctx, e)
		if err != nil {
			s.locked(func() { s.skipped++ })
		}
		if !errors.Is(err, wire.ErrExpired) {
			return message, err
		}
	}
}

func (s *Subscription) await(ctx context.Context) (*entry, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.end == nil {
		if e := s.take(); e != nil {
			return e, nil
		}
		var alarm <-chan time.Time
		switch left, haveEnded := s.ending.timeLeft(); {
		case haveEnded && left == 0 && !s.isFetching:
			s.finish()
			continue
		case haveEnded:
			alarm = time.After(max(left, time.Millisecond))
		case s.life.Err() != nil:
			return nil, ErrClosed
		}
		if err := s.wait(ctx, alarm); err != nil {
			return nil, err
		}
	}
	s.signal() // for another goroutine in Next
	return nil, s.end
}

func (s *Subscription) take() *entry {
	e := s.backlog.take()
	if e != nil && e.flow != nil {
		s.flows.noteTaken(e.flow)
	}
	if s.backlog.count > 0 {
		s.signal() // for another goroutine in Next
	}
	return e
}

// wait lets go of the mutex until something may have changed.
func (s *Subscription) wait(ctx context.Context, alarm <-chan time.Time) (err error) {
	closed := s.life.Done()
	if alarm != nil {
		closed = nil
	}
	s.waiters++
	s.mutex.Unlock()
	select {
	case <-s.wake:
	case <-alarm:
	case <-closed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	s.mutex.Lock()
	s.waiters--
	return err
}

func (s *Subscription) finish() {
	s.lose(s.ending.countMissing(), strings.Join(s.patterns, ", "), "they never arrived")
	s.end = s.ending.verdict()
	s.shut()
}

func (s *Subscription) readEntry(ctx context.Context, e *entry) (*Message, error) {
	kind := splitSubject(e.Subject).kind
	switch {
	case e.read != nil || e.err != nil:
	case kind == "events":
		return readEvent(e.Msg)
	default:
		e.read, e.err = read(ctx, s.conn, &s.rings, e.Msg)
	}
	if s.ending != nil && e.read != nil && kind == "batches" {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		for _, sample := range e.read.Samples {
			if !sample.Padding {
				s.ending.expect(sample.Stream)
			}
		}
	}
	return e.read, e.err
}

// Skipped returns how many messages this reader will never get, whatever the cause.
func (s *Subscription) Skipped() uint64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.skipped
}

// Close ends the subscription and leaves the connection open. Without it, a file waits some seconds for the reader.
func (s *Subscription) Close() error {
	s.stop() // which ends a fetch
	s.inOrder(func() {
		s.end = ErrClosed
		s.shut()
	})
	s.durable.leave()
	return nil
}

func (s *Subscription) shut() {
	s.stop()
	for _, subscription := range s.subscriptions {
		_ = subscription.Unsubscribe() // it fails only if it or the connection is closed
	}
	s.flows.leave()
	s.backlog.clear()
}
