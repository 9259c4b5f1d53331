package client

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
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

// TextModel is a Model that answers with a string, or with any other value, which is sent as JSON.
// For a request with several frames or crops, that must be a list with an entry for each row.
type TextModel func(ctx context.Context, request *Message) (any, error)

// encodedModel returns the body of a reply.
type encodedModel func(ctx context.Context, request *Message) ([]byte, error)

type arrival struct {
	*nats.Msg
	at time.Time
}

type worker struct {
	conn     *nats.Conn
	subject  string
	model    encodedModel
	store    *wire.Store
	rings    wire.Rings
	replies  wire.ReplyFiles
	ready    *readiness
	requests chan arrival
	took     time.Duration // for the last request
	// Each kind of trouble is logged once a minute.
	warning, skipping rate.Sometimes
}

// Serve answers the requests of a detect stage, one at a time, until ctx ends or the connection closes.
// It asks for each when it is about to be free. All who serve a subject share its requests, so run more to scale out.
func Serve(ctx context.Context, conn *nats.Conn, subject string, model Model) error {
	return serve(ctx, conn, subject, func(ctx context.Context, request *Message) ([]byte, error) {
		outputs, err := model(ctx, request)
		if err != nil {
			return nil, err
		}
		return tensor.Encode(nil, outputs)
	})
}

// ServeText is Serve for a model whose answer is published as the metadata's text.
func ServeText(ctx context.Context, conn *nats.Conn, subject string, model TextModel) error {
	return serve(ctx, conn, subject, func(ctx context.Context, request *Message) ([]byte, error) {
		answer, err := model(ctx, request)
		if text, isText := answer.(string); isText || err != nil {
			return []byte(text), err
		}
		return json.Marshal(answer)
	})
}

func serve(ctx context.Context, conn *nats.Conn, subject string, model encodedModel) error {
	store, err := wire.NewReplyStore(conn, replyBudget)
	if err != nil {
		return err
	}
	s := &worker{conn: conn, subject: subject, model: model, store: store, ready: newReadiness(conn)}
	s.requests = make(chan arrival, maxRequests)
	s.warning.Interval, s.skipping.Interval = time.Minute, time.Minute
	defer s.replies.Close()
	defer store.Close()
	defer s.rings.Close()
	defer s.ready.close()

	group, err := conn.QueueSubscribe(subject, queueGroup, s.receive)
	if err != nil {
		return err
	}
	defer unsubscribe(group)
	own, err := conn.Subscribe(s.ready.subject, s.receive)
	if err != nil {
		return err
	}
	defer unsubscribe(own)
	closed := make(chan struct{})
	own.SetClosedHandler(func(string) { close(closed) })
	// A member of the queue group gets requests even while it hangs. So it leaves once a daemon offers to wait.
	// With a wildcard it stays, since only there does a request show which model it is for.
	if !strings.ContainsAny(subject, "*>") {
		leaveGroup := sync.OnceValue(group.Drain)
		calls, err := conn.Subscribe(wire.CallSubject(subject), func(call *nats.Msg) {
			_ = leaveGroup() // it fails only if the connection is closed
			s.ready.called(call)
		})
		if err != nil {
			return err
		}
		defer unsubscribe(calls)
	}

	for {
		select {
		case <-ctx.Done():
			return nil
		case <-closed:
			return ErrClosed
		case request := <-s.requests:
			s.work(ctx, request)
		}
	}
}

func unsubscribe(subscription *nats.Subscription) { _ = subscription.Unsubscribe() }

func (s *worker) receive(request *nats.Msg) {
	if !wire.WantsReply(request) {
		return
	}
	if ring := request.Header.Get(wire.HeaderRing); ring != "" {
		s.ready.noteMapping(request, s.rings.CanMap(ring))
	}
	s.ready.received(request)
	select {
	case s.requests <- arrival{request, time.Now()}:
	default:
		s.skip(request)
	}
}

func (s *worker) skip(request *nats.Msg) {
	s.ready.forget(request)
	s.skipping.Do(func() { slog.Warn("the model cannot keep up, so requests are skipped", "subject", s.subject) })
}

func (s *worker) work(ctx context.Context, request arrival) {
	// Work on what would come too late would make every later reply too late as well.
	if left := request.timeLeft(); left < 0 || left < 2*s.took && len(s.requests) > 0 {
		s.skip(request.Msg)
		return
	}
	start := time.Now()
	s.ready.begin()
	err := s.answer(ctx, request.Msg)
	if err != nil && !errors.Is(err, wire.ErrExpired) && ctx.Err() == nil {
		_ = wire.Refuse(request.Msg, err) // the daemon has a timeout
	}
	s.ready.end(err == nil)
	s.ready.forget(request.Msg)
	s.took = time.Since(start)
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
	if request.Subject == s.ready.subject {
		message.Subject = s.subject
	}
	if request.Header.Get(wire.HeaderRing) != "" && request.Header.Get(wire.HeaderBody) == wire.Shared {
		message.detach() // no config has asked for shared memory, so the model may count on memory of its own
	}
	data, err := s.model(ctx, message)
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
