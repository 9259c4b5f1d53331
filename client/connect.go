package client

import (
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/natsconn"
)

// Connect is nats.Connect for a program that runs for long. The connection is made again for ever, with its
// subscriptions, even after an error of the server's on which nats.go would close it for good.
func Connect(url string, options ...nats.Option) (*nats.Conn, error) {
	conn, err := natsconn.Connect(url, options...)
	if err != nil {
		return nil, err
	}
	return conn.Conn, nil
}
