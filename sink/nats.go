package sink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/wire"
)

// patience is how long a server may keep us waiting before it counts as gone.
const patience = 5 * time.Second

// persistence has a connection made again for ever.
var persistence = []nats.Option{
	nats.MaxReconnects(-1), nats.ReconnectWait(500 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
	nats.FlusherTimeout(patience), nats.ReconnectOnFlusherError(), nats.PingInterval(patience),
	nats.NoCallbacksAfterClientClose(),
}

// NATS publishes messages. It reconnects for ever, and holds nothing back for later, when it would be stale.
type NATS struct {
	conn   *nats.Conn
	prefix string
	store  *wire.Store
	pulse  *pulse
}

// Connect starts to connect. A server that is not up yet is no error; one that refuses us is.
// The budget is for the bodies that wait to be fetched.
func Connect(url, prefix string, budget int, options ...nats.Option) (*NATS, error) {
	complaints := rate.Sometimes{Interval: time.Minute}
	complain := func(_ *nats.Conn, err error) {
		complaints.Do(func() { slog.Warn("NATS reports an error", "cause", err) })
	}
	pulse := &pulse{}
	connected := func(conn *nats.Conn) {
		pulse.beats.Store(true)
		slog.Info("connected to NATS", "max_payload", conn.MaxPayload())
	}
	lost := func(_ *nats.Conn, err error) {
		pulse.beats.Store(false)
		slog.Warn("lost the connection to NATS; retrying", "cause", err)
	}
	options = slices.Concat(persistence, []nats.Option{
		nats.Name("streamd"), nats.ReconnectBufSize(-1), nats.ReconnectHandler(connected), nats.ReconnectErrHandler(complain),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { complain(conn, err) }),
		nats.DisconnectErrHandler(lost),
	}, options)
	conn, err := nats.Connect(url, options...)
	if isOutage(err) {
		complaints.Do(func() { slog.Warn("NATS is unreachable; retrying", "url", url, "cause", err) })
		conn, err = nats.Connect(url, append(options, nats.RetryOnFailedConnect(true), nats.ConnectHandler(connected))...)
	}
	if err != nil {
		return nil, err
	}
	pulse.beats.Store(conn.IsConnected())
	go pulse.watch(conn)
	store, err := wire.NewStore(conn, prefix+".bodies", budget)
	return &NATS{conn, prefix, store, pulse}, err
}

func isOutage(err error) bool {
	if network, is := errors.AsType[*net.OpError](err); is {
		return network.Op != "remote error" // a TLS alert is a refusal
	}
	var lookup *net.DNSError
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) || errors.As(err, &lookup)
}

// Connected reports whether a server is there and answers. It never waits.
func (n *NATS) Connected() bool { return n.pulse.beats.Load() }

// Wire returns the connection, and the store of its bodies.
func (n *NATS) Wire() (*nats.Conn, *wire.Store) { return n.conn, n.store }

// Send publishes a message.
func (n *NATS) Send(route Route, m wire.Message) error {
	return n.publish(n.prefix+"."+route.Subject, m, wire.Published)
}

func (n *NATS) publish(subject string, m wire.Message, retention wire.Retention) error {
	if !n.Connected() {
		return wire.ErrUnavailable
	}
	message := &nats.Msg{Subject: subject, Header: m.Header()}
	drop := n.store.Attach(message, m.Body, retention)
	if err := n.conn.PublishMsg(message); err != nil {
		drop()
		return fmt.Errorf("%w: %w", wire.ErrUnavailable, err)
	}
	return nil
}

// Answer replies to requests on a subject with what get returns, until the function that it returns is called.
func (n *NATS) Answer(subject string, get func() (wire.Message, error)) (stop func(), err error) {
	subscription, err := n.conn.Subscribe(n.prefix+"."+subject, func(request *nats.Msg) {
		if request.Reply == "" {
			return
		}
		if m, err := get(); err != nil {
			_ = wire.Refuse(request, err)
		} else {
			_ = n.publish(request.Reply, m, wire.Answer) // the asker has a timeout
		}
	})
	if err != nil {
		return nil, err
	}
	const waiting = 16
	return func() { _ = subscription.Unsubscribe() }, subscription.SetPendingLimits(waiting, 1<<20)
}

// Linger gives consumers time to read the last references.
func (n *NATS) Linger(ctx context.Context) { n.store.Linger(ctx, 2*time.Second) }

// Close waits until the server has what was sent, and disconnects.
func (n *NATS) Close() {
	defer n.store.Close()
	if n.conn.IsConnected() {
		if err := n.conn.FlushTimeout(patience); err != nil {
			slog.Warn("NATS may not have received the last messages", "cause", err)
		}
	}
	n.conn.Close()
}
