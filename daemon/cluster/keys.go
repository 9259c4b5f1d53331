package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/streamd-io/streamd/internal/wire"
)

// errConflict means that another node has written first.
var errConflict = errors.New("the value has changed")

// keys are those of the cluster's bucket, which must exist. Any goroutine may use them.
type keys struct {
	conn *nats.Conn
	name string
}

func (k keys) subject(key string) string { return "$KV." + k.name + "." + key }

// get returns revision 0 if there is no such key. It asks the leader, where a bucket's own Get asks any replica,
// even one that froze a minute ago.
func (k keys) get(ctx context.Context, key string) (value []byte, revision uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	js, err := k.conn.JetStream()
	if err != nil {
		return nil, 0, err
	}
	stored, err := js.GetLastMsg("KV_"+k.name, k.subject(key), nats.Context(ctx))
	if errors.Is(err, nats.ErrMsgNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	return stored.Data, stored.Sequence, nil
}

func (k keys) put(ctx context.Context, key string, value []byte, options ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	js, err := jetstream.New(k.conn)
	if err != nil {
		return 0, err
	}
	stored, err := js.Publish(ctx, k.subject(key), value, options...)
	if err != nil {
		return 0, err
	}
	return stored.Sequence, nil
}

// update is put for a key that must still be at a revision.
func (k keys) update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	revision, err := k.put(ctx, key, value, jetstream.WithExpectLastSequencePerSubject(revision))
	const wrongLastSequence, clusteredWrongLastSequence = 10071, 10164
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	if refusal != nil && (refusal.ErrorCode == wrongLastSequence || refusal.ErrorCode == clusteredWrongLastSequence) {
		return 0, errConflict
	}
	return revision, err
}

// purge removes the keys that fit a pattern, and leaves no marker behind.
func (k keys) purge(ctx context.Context, pattern string) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	js, err := k.conn.JetStream()
	if err != nil {
		return err
	}
	return js.PurgeStream("KV_"+k.name, &nats.StreamPurgeRequest{Subject: k.subject(pattern)}, nats.Context(ctx))
}

func (k keys) failure(cause error) error {
	switch {
	case errors.Is(cause, errConflict):
	case !k.conn.IsConnected():
		cause = wire.ErrUnavailable
	case errors.Is(cause, nats.ErrNoResponders), errors.Is(cause, jetstream.ErrJetStreamNotEnabled):
		cause = errors.New("JetStream does not answer; if this lasts, start nats-server with -js")
	case errors.Is(cause, context.DeadlineExceeded):
		cause = errors.New("JetStream does not answer; it needs more than half of its servers, " +
			"and this login needs $JS.API.> and $KV.>")
	}
	return fmt.Errorf("the bucket %s: %w", k.name, cause)
}
