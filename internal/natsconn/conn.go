// Package natsconn makes connections to NATS that outlive any error of the server's, and that know what it refused.
//
// nats.go closes a connection for good when the server sends an error that it does not know, and has no option against
// that. So this package reads along, and turns such an error into a broken socket, which nats.go makes again with its
// subscriptions. To see the text it must be the one that speaks TLS.
package natsconn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// confirmLimit is longer than the pings of any connection take to give a silent server up.
	confirmLimit = 10 * time.Minute
	// probeInterval is how often a subscription that was refused is tried again.
	probeInterval = 5 * time.Second
)

// ErrRefused means that the server's permissions do not allow a message.
var ErrRefused = errors.New("the NATS server's permissions forbid publishing")

// Conn is a connection that is made again for ever, unless its options say otherwise.
type Conn struct {
	*nats.Conn
	dialer *dialer
}

// Connect is nats.Connect.
func Connect(url string, options ...nats.Option) (*Conn, error) {
	settings := nats.GetDefaultOptions()
	settings.MaxReconnect = -1
	settings.IgnoreAuthErrorAbort = true
	for server := range strings.SplitSeq(url, ",") {
		if server = strings.TrimSuffix(strings.TrimSpace(server), "/"); server != "" {
			settings.Servers = append(settings.Servers, server)
		}
	}
	for _, option := range options {
		if err := option(&settings); err != nil {
			return nil, err
		}
	}
	dialer, err := takeOver(&settings)
	if err != nil {
		return nil, err
	}
	conn, err := settings.Connect()
	if err != nil {
		return nil, err
	}
	c := &Conn{conn, dialer}
	go c.resubscribe()
	return c, nil
}

// IsInProcess reports whether the server runs in this process.
func (c *Conn) IsInProcess() bool { return c.dialer.inProcess != nil }

// Clone makes another connection to the server that this one has now. It has no handlers, and is not made again.
func (c *Conn) Clone(name string) (*Conn, error) {
	dialer := c.dialer.clone()
	settings := dialer.settings
	settings.Name, settings.CustomDialer = name, dialer
	settings.Url, settings.Servers = c.ConnectedUrl(), nil
	if settings.Url == "" {
		return nil, nats.ErrConnectionReconnecting
	}
	settings.AllowReconnect, settings.RetryOnFailedConnect = false, false
	settings.ConnectedCB, settings.DisconnectedErrCB, settings.ClosedCB = nil, nil, nil
	settings.AsyncErrorCB = func(*nats.Conn, *nats.Subscription, error) {}
	conn, err := settings.Connect()
	if err != nil {
		return nil, err
	}
	return &Conn{conn, dialer}, nil
}

// Receipt says what became of a message.
type Receipt struct {
	Sent time.Time
	// Done is closed once the fields below are set.
	Done chan struct{}
	Took time.Duration
	// Err is nil if the server has taken the message, and ErrRefused if it will not. After any other, nobody knows.
	Err error
}

// Send publishes a message, and asks the server to confirm it.
func (c *Conn) Send(message *nats.Msg) (*Receipt, error) {
	receipt := &Receipt{Sent: time.Now(), Done: make(chan struct{})}
	socket := c.dialer.sockets.Load()
	wasRefused := c.dialer.refusals.watch(message.Subject)
	if err := c.PublishMsg(message); err != nil {
		wasRefused()
		return nil, err
	}
	go func(subject string) {
		defer close(receipt.Done)
		// The server answers in order, so a refusal comes before the answer to this ping.
		err := c.FlushTimeout(confirmLimit)
		receipt.Took = time.Since(receipt.Sent)
		if wasRefused() {
			receipt.Err = fmt.Errorf("%w on %s", ErrRefused, subject)
		} else if err != nil || c.dialer.sockets.Load() != socket {
			receipt.Err = nats.ErrDisconnected
		}
	}(message.Subject)
	return receipt, nil
}

// Refusals says what the server's permissions have forbidden of late.
func (c *Conn) Refusals() (problems []string) {
	if subjects := c.dialer.refusals.published(); len(subjects) > 0 {
		problems = append(problems, fmt.Sprintf("%v on %s", ErrRefused, List(subjects)))
	}
	var subjects []string
	for refused := range c.dialer.refusals.subscribed() {
		subjects = append(subjects, refused.subject)
	}
	if len(subjects) > 0 {
		problems = append(problems, "the NATS server's permissions forbid subscribing to "+List(subjects))
	}
	return problems
}

// List names the first few of some subjects.
func List(subjects []string) string {
	const named = 3
	slices.Sort(subjects)
	if len(subjects) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(subjects[:named], ", "), len(subjects)-named)
	}
	return strings.Join(subjects, ", ")
}

// resubscribe connects again once a subscription that was refused would be allowed. The server has forgotten it,
// and nats.go repeats its subscriptions only to a new socket.
func (c *Conn) resubscribe() {
	for ; !c.IsClosed(); time.Sleep(probeInterval) {
		for refused, count := range c.dialer.refusals.subscribed() {
			if c.probe(refused) == nil && c.dialer.refusals.subscribed()[refused] == count {
				_ = c.ForceReconnect() // it fails only if the connection is closed
				break
			}
		}
	}
}

func (c *Conn) probe(refused subscription) error {
	trial, err := c.QueueSubscribeSync(refused.subject, refused.queue)
	if err != nil {
		return err
	}
	return errors.Join(trial.Unsubscribe(), c.Flush())
}
