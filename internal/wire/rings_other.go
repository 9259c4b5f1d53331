//go:build !linux

package wire

import (
	"errors"

	"github.com/nats-io/nats.go"
)

// Rings reads nothing here, since the daemon runs on Linux. Bodies are fetched.
type Rings struct{}

func (*Rings) hold(Reference) ([]byte, func(), error) { return nil, nil, errors.ErrUnsupported }

// Close does nothing.
func (*Rings) Close() {}

// ReplyFiles shares nothing here.
type ReplyFiles struct{}

// Put returns an ordinary answer.
func (*ReplyFiles) Put(data []byte, _ *nats.Msg) (Body, Retention, error) {
	return Body{Data: data}, Answer, nil
}

// Close does nothing.
func (*ReplyFiles) Close() {}

func copyReply(Reference) ([]byte, func(), error) { return nil, nil, errors.ErrUnsupported }
