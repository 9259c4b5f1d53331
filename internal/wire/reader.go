package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/shm"
)

// Rings has the shared memory that a consumer has mapped.
type Rings = shm.Rings

// Reader gets the bodies of messages, however they travel.
type Reader struct {
	Conn *nats.Conn
	// Limit is the most bytes that a reference may claim.
	Limit int
	// Rings, if set, reads shared memory in place. Otherwise it is fetched.
	Rings *Rings
	// IsReply says that the messages are a detector's, whose references may name only an inbox.
	IsReply bool
	// ReplyFolder, if set, is where a detector may leave a reply, which is copied from there.
	ReplyFolder string
}

// Read returns a whole body, which stays as it is until release is called, or an error.
func (r Reader) Read(ctx context.Context, message *nats.Msg) (body []byte, release func(), err error) {
	kind := message.Header.Get(HeaderBody)
	if kind == "" {
		return message.Data, func() {}, nil
	}
	ref, err := parseReference(kind, message.Data, r.Limit)
	if err != nil {
		return nil, nil, err
	}
	if r.IsReply && !IsInbox(ref.Fetch) {
		return nil, nil, errors.New("a detector's reference must name an inbox to fetch from")
	}
	if kind == Shared && r.Rings != nil {
		// Any other failure means that the memory is not ours to see, as on another host.
		body, release, err = r.Rings.Hold(ref.Place, ref.Length)
		if err == nil || errors.Is(err, ErrExpired) {
			return body, release, err
		}
	}
	if kind == Shared && r.ReplyFolder != "" {
		defer func() { _ = r.Conn.Publish(ref.Fetch, nil) }() // frees its file, as a timeout would
		if filepath.Dir(ref.Path) == r.ReplyFolder {
			body, release, err = shm.Copy(ref.Place, ref.Length)
			if err == nil || errors.Is(err, ErrExpired) {
				return body, release, err
			}
		}
	}
	body, err = r.fetch(ctx, ref)
	return body, func() {}, err
}

func (r Reader) fetch(ctx context.Context, ref Reference) (body []byte, err error) {
	const stockPayload = 1 << 20 // which the store's server takes too, if it is another
	for len(body) < ref.Length {
		want := piece{len(body), min(ref.Length-len(body), stockPayload, int(r.Conn.MaxPayload()))}
		data, err := r.fetchPiece(ctx, ref.Fetch, want)
		if err != nil {
			return nil, err
		}
		if body == nil { // only a body that exists is worth its memory
			body = make([]byte, 0, ref.Length)
		}
		body = append(body, data...)
	}
	return body, nil
}

func (r Reader) fetchPiece(ctx context.Context, subject string, want piece) ([]byte, error) {
	asking, cancel := context.WithTimeout(ctx, lifetime+time.Second)
	defer cancel()
	request, _ := json.Marshal(want)
	reply, err := r.Conn.RequestWithContext(asking, subject, request)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil: // its store is gone, or cannot be reached in its lifetime
		return nil, fmt.Errorf("%w: %w", ErrExpired, err)
	case reply.Header.Get(HeaderError) == ErrExpired.Error():
		return nil, ErrExpired
	case Refusal(reply) != nil:
		return nil, fmt.Errorf("fetching the body: %w", Refusal(reply))
	case len(reply.Data) != want.Length:
		return nil, fmt.Errorf("fetching the body: %d bytes came for %d", len(reply.Data), want.Length)
	}
	return reply.Data, nil
}
