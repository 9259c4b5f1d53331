package wire

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/tensor"
)

var (
	// ErrUnavailable means that a message was not sent because NATS cannot be reached just now.
	ErrUnavailable = errors.New("NATS is unreachable")
	// ErrUnconfirmed is ErrUnavailable for a message that may arrive all the same. Sending it again waits on, and
	// repeats it only if its connection has been lost.
	ErrUnconfirmed = fmt.Errorf("%w, and has not confirmed the message", ErrUnavailable)
)

// Message is a body and what it says of itself.
type Message struct {
	tensor.Metadata
	Body  Body
	JSON  bool   // the body is that, not safetensors
	Live  bool   // it is a camera's, and will not be sent again
	Lease uint64 // of its stream, in a cluster
	Flow  string // where its readers report to, if its file waits for them
}

// Header returns the NATS headers that repeat what the message says of itself.
func (m *Message) Header() nats.Header {
	header := nats.Header{
		HeaderRun:     {m.Run},
		HeaderSeq:     {strconv.FormatUint(m.Seq, 10)},
		HeaderArrival: {strconv.FormatInt(m.Samples[0].Arrival, 10)},
	}
	if m.Lease != 0 {
		header.Set(HeaderLease, strconv.FormatUint(m.Lease, 10))
	}
	if m.Flow != "" {
		header.Set(HeaderFlow, m.Flow)
	}
	if m.JSON {
		header.Set(HeaderEncoding, "json")
	}
	return header
}
