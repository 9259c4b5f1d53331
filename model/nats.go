package model

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/shm"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/internal/words"
)

const maxReplyBytes = 256 << 20

// Link is a daemon's connection to NATS.
type Link interface {
	Wire() (*nats.Conn, *wire.Store)
	Connected() bool
	MayBeHeard(subject string) bool
}

// OverNATS returns the way to models that run in other processes.
func OverNATS(link Link) Opener {
	var mutex sync.Mutex
	pools := map[string]*pool{}
	return func(keys plan.Model) Model {
		subject := keys.Subject
		mutex.Lock()
		defer mutex.Unlock()
		if pools[subject] == nil {
			pools[subject] = newPool(link, subject)
		}
		return &caller{pool: pools[subject], timeout: keys.Timeout}
	}
}

// caller is one user of a pool.
type caller struct {
	*pool
	timeout time.Duration
	served  time.Time // under the pool's mutex
}

func (c *caller) Answers() uint64 { return c.answers.Load() }

func (*caller) Close() {}

func (c *caller) Reserve(ctx context.Context) Turn {
	t := &turn{caller: c}
	t.wait(ctx)
	return t
}

func (t *turn) Infer(ctx context.Context, message wire.Message) (Reply, error) {
	defer func() { t.since = time.Time{} }()
	for {
		if !t.link.Connected() {
			t.Release()
			return Reply{}, wire.ErrUnavailable
		}
		if ctx.Err() != nil {
			t.Release()
			return Reply{}, t.timedOut()
		}
		given := t.use()
		if given == nil {
			t.wait(ctx)
			continue
		}
		if given.worker != nil && t.link.MayBeHeard(t.subject) && t.isProbeDue() {
			t.probe(message)
		}
		reply, err := t.ask(ctx, given.worker, message)
		if !errors.Is(err, nats.ErrNoResponders) {
			return reply, err
		}
		if given.ifNobody != nil {
			return Reply{}, given.ifNobody
		}
	}
}

func (c *caller) timedOut() error {
	const advice = "start more detectors, or raise the timeout"
	return fmt.Errorf("%w on %s within %s; %s", ErrNoAnswer, c.subject, words.Limit(c.timeout), advice)
}

// ask sends a request to a worker, or if that is nil to the queue group.
func (c *caller) ask(ctx context.Context, to *worker, message wire.Message) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	request, err := c.send(to, message, c.timeout)
	if err != nil {
		return Reply{}, err
	}
	answer, err := c.await(ctx, request)
	var reply Reply
	if err == nil {
		reply, err = c.read(ctx, answer, message.Body.Place)
	}
	switch {
	case err == nil || errors.Is(err, nats.ErrNoResponders):
		return reply, err
	case ctx.Err() != nil || errors.Is(err, wire.ErrExpired):
		return reply, c.timedOut()
	default:
		return reply, BadReply(err)
	}
}

// probe finds out whether the queue group has members beside the workers that ask. It sends them a copy of a
// request, so no frame is lost if what listens there never answers.
func (c *caller) probe(message wire.Message) {
	request, err := c.send(nil, message, c.timeout)
	if err != nil {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
		defer cancel()
		_, _ = c.await(ctx, request) // the pool notes how it ends
	}()
}

// read takes a reply from wherever it lies. It may be in shared memory only beside its request.
func (c *caller) read(ctx context.Context, answer *nats.Msg, request *shm.Place) (Reply, error) {
	if err := wire.Refusal(answer); err != nil {
		return Reply{}, fmt.Errorf("the detector reports an error: %w", err)
	}
	reader := wire.Reader{Conn: c.conn, Limit: maxReplyBytes, IsReply: true}
	if request != nil {
		reader.ReplyFolder = filepath.Dir(request.Path)
	}
	body, release, err := reader.Read(ctx, answer)
	if err != nil {
		return Reply{}, err
	}
	reply, err := parseReply(body)
	if err != nil {
		release()
		return Reply{}, err
	}
	c.answers.Add(1)
	reply.Release = release
	return reply, nil
}
