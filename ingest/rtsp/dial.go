package rtsp

import (
	"context"
	"crypto/tls"
	"net"
	"time"
)

const (
	// dialTimeout ends just after the system's third try, since its fourth would leave a camera waiting four seconds.
	dialTimeout = 3500 * time.Millisecond
	// GoodbyeTimeout is how long a connection outlasts its input, for the TEARDOWN that frees the camera's session.
	GoodbyeTimeout = 250 * time.Millisecond
)

type dialer = func(context.Context, string, string) (net.Conn, error)

// dialUntil makes a connection that closes soon after ctx ends. gortsplib cannot interrupt a write or a TLS handshake.
func (s *session) dialUntil(ctx context.Context, security *tls.Config) dialer {
	return func(dialing context.Context, network, address string) (net.Conn, error) {
		// A camera that has restarted without closing resets the connection at the first probe.
		probing := net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 120}
		conn, err := (&net.Dialer{Timeout: dialTimeout, KeepAliveConfig: probing}).DialContext(dialing, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { time.AfterFunc(GoodbyeTimeout, func() { _ = conn.Close() }) })
		if security != nil {
			return s.attach(tls.Client(conn, security)), nil
		}
		return s.attach(conn), nil
	}
}
