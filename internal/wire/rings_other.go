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

// Outbox shares nothing here.
type Outbox struct{}

// Put returns an ordinary answer.
func (*Outbox) Put(data []byte, _ *nats.Msg) (Body, Tenure, error) {
	return Body{Data: data}, Answer, nil
}

// Close does nothing.
func (*Outbox) Close() {}

func copyReply(Reference) ([]byte, func(), error) { return nil, nil, errors.ErrUnsupported }
