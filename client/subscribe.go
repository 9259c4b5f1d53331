package client

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

// ErrClosed is returned by Next once the subscription or its connection is closed.
var ErrClosed = errors.New("the subscription is closed")

const (
	maxWaiting      = 8192
	maxWaitingBytes = 1 << 30
	maxSubjects     = 1 << 17
	// Detections come in bursts, and a reader that keeps up should see them all.
	detectionsGrace = 250 * time.Millisecond
)

type arrival struct {
	*nats.Msg
	at time.Time
}

// Subscription passes over messages once a newer one of their subject has come, so a slow reader never falls behind.
// Detections are passed over only after a quarter of a second. In a cluster, so is all that a stream's old owner sends
// once its successor has been heard.
type Subscription struct {
	conn         *nats.Conn
	subscription *nats.Subscription
	rings        wire.Rings
	wake, closed chan struct{}

	mutex        sync.Mutex
	waiting      map[string][]arrival
	turns        []string // the subjects that have messages waiting
	count, bytes int
	skipped      uint64
	leases       map[string]uint64 // the newest on each subject
}

// Subscribe listens on a subject, such as streamd.detections.gate or streamd.frames.>.
// When it returns, the server knows of the subscription.
func Subscribe(conn *nats.Conn, subject string) (*Subscription, error) {
	s := &Subscription{
		conn: conn, wake: make(chan struct{}, 1), closed: make(chan struct{}),
		waiting: map[string][]arrival{}, leases: map[string]uint64{},
	}
	var err error
	if s.subscription, err = conn.Subscribe(subject, s.receive); err != nil {
		return nil, err
	}
	s.subscription.SetClosedHandler(func(string) {
		s.rings.Close()
		close(s.closed)
	})
	if err := conn.Flush(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Subscription) receive(message *nats.Msg) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.isSuperseded(message) {
		s.skipped++
		return
	}
	queue, known := s.waiting[message.Subject]
	isFull := s.count >= maxWaiting || s.bytes >= maxWaitingBytes
	switch {
	case !known && isFull:
		s.skipped++
		return
	case !known:
		s.turns = append(s.turns, message.Subject)
	case isFull:
		queue = s.shift(queue)
		s.skipped++
	}
	s.count++
	s.bytes += len(message.Data)
	s.waiting[message.Subject] = s.freshen(append(queue, arrival{message, time.Now()}))
	s.signal()
}

// isSuperseded reports whether a message is from a daemon whose stream another has taken over.
func (s *Subscription) isSuperseded(message *nats.Msg) bool {
	lease, err := strconv.ParseUint(message.Header.Get(wire.HeaderLease), 10, 64)
	newest, known := s.leases[message.Subject]
	if err == nil && (known || len(s.leases) < maxSubjects) {
		s.leases[message.Subject] = max(lease, newest)
	}
	return err == nil && lease < newest
}

func (s *Subscription) shift(queue []arrival) []arrival {
	s.count--
	s.bytes -= len(queue[0].Data)
	queue[0] = arrival{}
	return queue[1:]
}

func (s *Subscription) freshen(queue []arrival) []arrival {
	for len(queue) > 1 {
		if strings.Contains(queue[0].Subject, ".detections.") && time.Since(queue[0].at) <= detectionsGrace {
			break
		}
		queue = s.shift(queue)
		s.skipped++
	}
	return queue
}

func (s *Subscription) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Subscription) take() *nats.Msg {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.turns) == 0 {
		return nil
	}
	queue := s.freshen(s.waiting[s.turns[0]])
	message := queue[0].Msg
	s.turns = slices.Delete(s.turns, 0, 1)
	delete(s.waiting, message.Subject)
	queue = s.shift(queue)
	if len(queue) > 0 {
		s.waiting[message.Subject] = queue
		s.turns = append(s.turns, message.Subject)
	}
	if len(s.turns) > 0 {
		s.signal() // for another goroutine in Next
	}
	return message
}

// Next waits for a message, which the caller should release.
// After an error about one message, the subscription is still good.
func (s *Subscription) Next(ctx context.Context) (*Message, error) {
	for {
		if next := s.take(); next != nil {
			message, err := read(ctx, s.conn, &s.rings, next)
			if !errors.Is(err, wire.ErrExpired) {
				return message, err
			}
			s.mutex.Lock()
			s.skipped++
			s.mutex.Unlock()
			continue
		}
		select {
		case <-s.wake:
		case <-s.closed:
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Skipped returns how many messages were passed over, or had expired, because Next was not called in time
// or their stream had moved.
func (s *Subscription) Skipped() uint64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.skipped
}

// Close ends the subscription and leaves the connection open.
func (s *Subscription) Close() error { return s.subscription.Unsubscribe() }
