package client

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

const (
	queueGroup  = "streamd"
	maxRequests = 256
	replyBudget = 256 << 20
)

// Model returns a model's outputs for a frame or batch. The request is released once they have been sent.
// Its error goes to the daemon, which logs it.
type Model func(ctx context.Context, request *Message) (map[string]tensor.Tensor, error)

type worker struct {
	conn    *nats.Conn
	model   Model
	store   *wire.Store
	rings   wire.Rings
	replies wire.ReplyFiles
	warning rate.Sometimes
}

// Serve answers the requests of a detect stage, one at a time, until ctx ends or the connection closes.
// All who serve a subject share its requests, so run more to scale out.
func Serve(ctx context.Context, conn *nats.Conn, subject string, model Model) error {
	store, err := wire.NewStore(conn, "_INBOX", replyBudget)
	if err != nil {
		return err
	}
	s := &worker{conn: conn, model: model, store: store, warning: rate.Sometimes{Interval: time.Minute}}
	defer s.replies.Close()
	defer store.Close()
	defer s.rings.Close()

	requests, closed := make(chan arrival, maxRequests), make(chan struct{})
	skipping := rate.Sometimes{Interval: time.Minute}
	skip := func() {
		skipping.Do(func() { slog.Warn("the model cannot keep up, so requests are skipped", "subject", subject) })
	}
	subscription, err := conn.QueueSubscribe(subject, queueGroup, func(request *nats.Msg) {
		select {
		case requests <- arrival{request, time.Now()}:
		default:
			skip()
		}
	})
	if err != nil {
		return err
	}
	subscription.SetClosedHandler(func(string) { close(closed) })
	defer func() { _ = subscription.Unsubscribe() }()

	for took := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-closed:
			return ErrClosed
		case request := <-requests:
			// Work on what would come too late would make every later reply too late as well.
			if left := request.timeLeft(); left < 0 || left < 2*took && len(requests) > 0 {
				skip()
				continue
			}
			start := time.Now()
			if err := s.answer(ctx, request.Msg); err != nil && !errors.Is(err, wire.ErrExpired) && ctx.Err() == nil {
				_ = wire.Refuse(request.Msg, err) // the daemon has a timeout
			}
			took = time.Since(start)
		}
	}
}

func (a arrival) timeLeft() time.Duration {
	milliseconds, err := strconv.ParseInt(a.Header.Get(wire.HeaderTimeout), 10, 32)
	if err != nil {
		return time.Hour
	}
	return time.Duration(milliseconds)*time.Millisecond - time.Since(a.at)
}

func (s *worker) answer(ctx context.Context, request *nats.Msg) error {
	message, err := read(ctx, s.conn, &s.rings, request)
	if err != nil {
		return err
	}
	defer message.Release()
	outputs, err := s.model(ctx, message)
	if err != nil {
		return err
	}
	data, err := tensor.Encode(nil, outputs)
	if err != nil {
		return err
	}
	reply := nats.NewMsg(request.Reply)
	body, retention, err := s.replies.Put(data, request)
	if err != nil {
		s.warning.Do(func() {
			slog.Warn("replies cannot go through shared memory, so they go through NATS, which is slower", "cause", err)
		})
	}
	s.store.Attach(reply, body, retention)
	return s.conn.PublishMsg(reply)
}
