package sink

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/natsconn"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
)

// patience is how long a server may keep us waiting before it counts as gone.
const patience = 5 * time.Second

// persistence has a connection that has failed given up soon, and made again.
var persistence = []nats.Option{
	nats.ReconnectWait(500 * time.Millisecond), nats.NoCallbacksAfterClientClose(),
	nats.FlusherTimeout(patience), nats.ReconnectOnFlusherError(), nats.PingInterval(patience),
}

// NATS publishes messages. It reconnects for ever, and holds nothing back for later, when it would be stale.
type NATS struct {
	// Subscribers, if set before the first message, asks the embedded server how many a subject has.
	Subscribers func(subject string) int

	conn   *natsconn.Conn
	prefix string
	store  *wire.Store
	pulse  pulse
	stalls stalls

	mutex   sync.Mutex
	senders map[string]*sender // by subject
}

// Connect starts to connect. A server that is not up yet is no error; one that refuses us is.
// The budget is for the bodies that wait to be fetched.
func Connect(url, prefix string, budget int, options ...nats.Option) (*NATS, error) {
	complaints := rate.Sometimes{Interval: time.Minute}
	complain := func(_ *nats.Conn, err error) {
		complaints.Do(func() { slog.Warn("NATS reports an error", "cause", err) })
	}
	n := &NATS{prefix: prefix, senders: map[string]*sender{}}
	connected := func(conn *nats.Conn) {
		n.stalls.noteServer(conn)
		n.pulse.beats.Store(true)
		slog.Info("connected to NATS", "max_payload", conn.MaxPayload())
	}
	lost := func(_ *nats.Conn, err error) {
		n.pulse.stop()
		slog.Warn("lost the connection to NATS; retrying", "cause", err)
	}
	options = slices.Concat(persistence, []nats.Option{
		nats.Name("streamd"), nats.ReconnectBufSize(-1), nats.ReconnectHandler(connected), nats.ReconnectErrHandler(complain),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { complain(conn, err) }),
		nats.DisconnectErrHandler(lost),
	}, options)
	conn, err := natsconn.Connect(url, options...)
	if isOutage(err) {
		complaints.Do(func() { slog.Warn("NATS is unreachable; retrying", "url", url, "cause", err) })
		options = append(options, nats.RetryOnFailedConnect(true), nats.ConnectHandler(connected))
		conn, err = natsconn.Connect(url, options...)
	}
	if err != nil {
		return nil, err
	}
	n.conn = conn
	n.stalls.noteServer(conn.Conn)
	n.pulse.beats.Store(conn.IsConnected())
	n.pulse.isEmbedded = conn.IsInProcess()
	go n.pulse.watch(conn.Conn, func() { n.stalls.note("requests and replies") })
	go n.sweep()
	n.store, err = wire.NewStore(conn.Conn, prefix, budget)
	return n, err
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

// MayBeHeard is false only for a subject that is known to have no subscriber, so that a large body need not be copied.
func (n *NATS) MayBeHeard(subject string) bool {
	return n.Subscribers == nil || n.Subscribers(subject) > 0
}

// Problems says what a server that is there refuses, or is slow to take.
func (n *NATS) Problems() []status.Finding { return append(refusalsOf(n.conn), n.stalls.problems()...) }

func refusalsOf(conn *natsconn.Conn) (problems []status.Finding) {
	for _, refusal := range conn.Refusals() {
		problems = append(problems, diagnosis.NATSPermission.Of(refusal))
	}
	return problems
}

// Wire returns the connection, and the store of its bodies.
func (n *NATS) Wire() (*nats.Conn, *wire.Store) { return n.conn.Conn, n.store }

// Send publishes a message, and returns once the server has taken it.
// Its error is wire.ErrUnavailable if trying again can help, and also natsconn.ErrRefused if that needs a permission.
func (n *NATS) Send(route Route, m wire.Message) error {
	s := n.senderOf(n.prefix + "." + route.Subject)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.send(m)
}

// reply leaves a failure to the asker's timeout.
func (n *NATS) reply(request *nats.Msg, m wire.Message) {
	if !n.Connected() {
		return
	}
	message := &nats.Msg{Subject: request.Reply, Header: m.Header()}
	drop := n.store.Attach(message, m.Body, wire.Answer)
	if err := n.conn.PublishMsg(message); err != nil {
		drop()
	}
}

// Answer replies to requests on a subject with what get returns, until the function that it returns is called.
func (n *NATS) Answer(subject string, get func() (wire.Message, error)) (stop func(), err error) {
	subscription, err := n.conn.Subscribe(n.prefix+"."+subject, func(request *nats.Msg) {
		if !wire.WantsReply(request) {
			return
		}
		if m, err := get(); err != nil {
			_ = wire.Refuse(request, err)
		} else {
			n.reply(request, m)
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
	defer n.closeSenders(0)
	if n.conn.IsConnected() {
		if err := n.conn.FlushTimeout(patience); err != nil {
			slog.Warn("NATS may not have received the last messages", "cause", err)
		}
	}
	n.conn.Close()
}
