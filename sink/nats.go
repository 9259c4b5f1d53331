package sink

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/tensor"
)

// ErrUnavailable means that a message was not sent because NATS cannot be reached just now.
var ErrUnavailable = errors.New("NATS is unreachable")

// patience is how long a server may keep us waiting before it counts as gone.
const patience = 5 * time.Second

// NATS publishes messages. It reconnects for ever, and holds nothing back for later, when it would be stale.
type NATS struct {
	conn   *nats.Conn
	prefix string
}

// Connect starts to connect. A server that is not up yet is no error; one that refuses us is.
func Connect(url, prefix string, options ...nats.Option) (*NATS, error) {
	complaints := rate.Sometimes{Interval: time.Minute}
	complain := func(_ *nats.Conn, err error) {
		complaints.Do(func() { slog.Warn("NATS reports an error", "cause", err) })
	}
	connected := func(conn *nats.Conn) { slog.Info("connected to NATS", "max_payload", conn.MaxPayload()) }
	options = slices.Concat([]nats.Option{
		nats.Name("streamd"), nats.MaxReconnects(-1), nats.ReconnectWait(500 * time.Millisecond), nats.ReconnectBufSize(-1),
		nats.FlusherTimeout(patience), nats.ReconnectOnFlusherError(), nats.PingInterval(patience), nats.IgnoreAuthErrorAbort(),
		nats.NoCallbacksAfterClientClose(), nats.ReconnectHandler(connected), nats.ReconnectErrHandler(complain),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { complain(conn, err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { slog.Warn("lost the connection to NATS; retrying", "cause", err) }),
	}, options)
	conn, err := nats.Connect(url, options...)
	if isOutage(err) {
		complaints.Do(func() { slog.Warn("NATS is unreachable; retrying", "url", url, "cause", err) })
		conn, err = nats.Connect(url, append(options, nats.RetryOnFailedConnect(true), nats.ConnectHandler(connected))...)
	}
	if err != nil {
		return nil, err
	}
	return &NATS{conn, prefix}, nil
}

func isOutage(err error) bool {
	var network *net.OpError
	if errors.As(err, &network) {
		return network.Op != "remote error" // a TLS alert is a refusal
	}
	var lookup *net.DNSError
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) || errors.As(err, &lookup)
}

// Connected reports whether messages can be sent.
func (n *NATS) Connected() bool { return n.conn.IsConnected() }

// Send publishes a message. A topic is "stream" or "stream.output".
func (n *NATS) Send(topic string, meta tensor.Metadata, body []byte) error {
	message := &nats.Msg{Subject: n.prefix + ".frames." + topic, Data: body, Header: nats.Header{
		"Streamd-Run":     {meta.Run},
		"Streamd-Seq":     {strconv.FormatUint(meta.Seq, 10)},
		"Streamd-Arrival": {strconv.FormatInt(meta.Samples[0].Arrival, 10)},
	}}
	if !n.Connected() {
		return ErrUnavailable
	}
	switch err := n.conn.PublishMsg(message); {
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("a message of %d bytes and its headers do not fit the NATS server's max_payload of %d bytes; "+
			"make the tensor smaller (uint8, float16 or fewer pixels), or set nats.url to a server with a larger max_payload",
			len(body), n.conn.MaxPayload())
	case err != nil:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	default:
		return nil
	}
}

// Announce publishes an event of a stream, if NATS is there to take it.
func (n *NATS) Announce(stream string, event []byte) error {
	return n.conn.Publish(n.prefix+".events."+stream, event)
}

// Close waits until the server has what was sent, and disconnects.
func (n *NATS) Close() {
	if n.Connected() {
		if err := n.conn.FlushTimeout(patience); err != nil {
			slog.Warn("NATS may not have received the last messages", "cause", err)
		}
	}
	n.conn.Close()
}
