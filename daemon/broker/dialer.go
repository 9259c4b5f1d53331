package broker

import (
	"context"
	"net"

	"github.com/nats-io/nats.go"
)

// dialer makes sockets that are closed when its context ends. The NATS client holds its one lock while it
// waits for a server, so nothing else can interrupt it.
type dialer struct{ until context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: nats.DefaultTimeout}).DialContext(d.until, network, address)
	if err != nil {
		return nil, err
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // what is unsent at closing would be stale when it arrived
	return &socket{conn, context.AfterFunc(d.until, func() { _ = conn.Close() })}, nil
}

type socket struct {
	net.Conn
	forget func() bool
}

// Write closes on a failure, or else each waiting writer would sit out a timeout of its own.
func (s *socket) Write(data []byte) (int, error) {
	n, err := s.Conn.Write(data)
	if err != nil {
		_ = s.Close()
	}
	return n, err
}

func (s *socket) Close() error {
	s.forget()
	return s.Conn.Close()
}
