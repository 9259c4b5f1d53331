// Package client receives streamd's tensors. It needs neither cgo nor FFmpeg.
package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/tensor"
)

// ErrClosed is returned by Next once the subscription or its connection is closed.
var ErrClosed = errors.New("the subscription is closed")

const maxWaiting = 4096 // as many as one daemon has streams

// Message is a received message. Its memory is the receiver's to keep.
type Message struct {
	tensor.Message
	Subject string
}

// Image returns the tensor of a message on a frames subject.
func (m *Message) Image() tensor.Tensor { return m.Tensors["image"] }

// Subscription holds the newest unread message of each subject, so a slow reader never falls behind.
type Subscription struct {
	subscription *nats.Subscription
	wake, closed chan struct{}

	mutex   sync.Mutex
	waiting []*nats.Msg // in the order in which their subjects began to wait
	skipped uint64
}

// Subscribe listens on a subject, such as streamd.frames.gate or streamd.frames.>.
// When it returns, the server knows of the subscription.
func Subscribe(conn *nats.Conn, subject string) (*Subscription, error) {
	s := &Subscription{wake: make(chan struct{}, 1), closed: make(chan struct{})}
	var err error
	if s.subscription, err = conn.Subscribe(subject, s.receive); err != nil {
		return nil, err
	}
	s.subscription.SetClosedHandler(func(string) { close(s.closed) })
	if err := conn.Flush(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Subscription) receive(message *nats.Msg) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch i := slices.IndexFunc(s.waiting, func(m *nats.Msg) bool { return m.Subject == message.Subject }); {
	case i >= 0:
		s.waiting[i] = message
		s.skipped++
	case len(s.waiting) == maxWaiting:
		s.skipped++
	default:
		s.waiting = append(s.waiting, message)
	}
	s.signal()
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
	if len(s.waiting) == 0 {
		return nil
	}
	message := s.waiting[0]
	if s.waiting = slices.Delete(s.waiting, 0, 1); len(s.waiting) > 0 {
		s.signal() // for another goroutine in Next
	}
	return message
}

// Next waits for a message. After an error about one message, the subscription is still good.
func (s *Subscription) Next(ctx context.Context) (*Message, error) {
	for {
		if message := s.take(); message != nil {
			return decode(message)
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

func decode(message *nats.Msg) (*Message, error) {
	if kind := message.Header.Get("Streamd-Body"); kind != "" {
		return nil, fmt.Errorf("%s: the body travels by %q, which this client cannot read; update the client", message.Subject, kind)
	}
	body, err := tensor.Decode(message.Data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", message.Subject, err)
	}
	return &Message{*body, message.Subject}, nil
}

// Skipped returns how many messages were passed over because Next was not called in time.
func (s *Subscription) Skipped() uint64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.skipped
}

// Close ends the subscription and leaves the connection open.
func (s *Subscription) Close() error { return s.subscription.Unsubscribe() }
