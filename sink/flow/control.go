// Package flow makes files wait for the clients that read them, and sends again what those have missed.
// It is not for other programs.
package flow

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/wire"
)

const (
	tick = 100 * time.Millisecond
	// joinTime lets subscribers find a server that has just come up. NATS clients try every 2 s, with some jitter.
	joinTime = 2250 * time.Millisecond
)

// Link is a daemon's connection to NATS.
type Link interface {
	Connected() bool
	Wire() (*nats.Conn, *wire.Store)
}

// Patience says when a file goes on without a reader.
type Patience struct {
	Call    time.Duration // somebody listens to the call, and does not answer it
	Silence time.Duration // it sends no report: it is dead, frozen or cut off
	Full    time.Duration // it reports, and takes no message
}

// DefaultPatience outlasts a client's reconnection, and a long step of its loop.
var DefaultPatience = Patience{Call: 5 * time.Second, Silence: 15 * time.Second, Full: 5 * time.Minute}

// Control has a daemon's flows. A nil Control, as in an export, waits for nobody.
type Control struct {
	link     Link
	prefix   string
	address  string // the start of its flows' addresses
	patience Patience
	count    atomic.Uint64

	mutex sync.Mutex       // of its flows too
	flows map[string]*Flow // that have called, by address
	// now runs only while this process does and NATS answers, so that no reader is blamed for the daemon's silence.
	now    time.Duration
	joined time.Time // when the subscribers that were waiting for the server have found it
}

// Start listens to readers until the connection is closed. With isNewServer, some may still be trying to connect.
func Start(link Link, prefix string, patience Patience, isNewServer bool) (*Control, error) {
	c := &Control{link: link, prefix: prefix + ".", patience: patience, flows: map[string]*Flow{}}
	c.address = c.prefix + "bodies." + rand.Text() + "."
	if isNewServer {
		c.joined = time.Now().Add(joinTime)
	}
	conn, _ := link.Wire()
	if _, err := conn.Subscribe(c.address+"*", c.receive); err != nil {
		return nil, err
	}
	go func() {
		for ; !conn.IsClosed(); time.Sleep(tick) {
			c.advance()
		}
	}()
	return c, nil
}

func (c *Control) advance() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.link.Connected() {
		c.joined = time.Now().Add(joinTime)
		return
	}
	c.now += tick
	for _, f := range c.flows {
		f.review()
	}
}

func (c *Control) untilJoined() time.Duration {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return time.Until(c.joined)
}

// HasSubscribers reports whether those that were started before the server have had the time to connect.
func (c *Control) HasSubscribers() bool { return c == nil || c.untilJoined() <= 0 }

// AwaitSubscribers gives them that time.
func (c *Control) AwaitSubscribers(ctx context.Context) {
	if c != nil && c.link.Connected() {
		grace.Sleep(ctx, c.untilJoined())
	}
}

// Announce tells a subject's readers that a file is about to play, so that they expect it.
func (c *Control) Announce(subject, stream, run string) {
	if c != nil && c.link.Connected() {
		conn, _ := c.link.Wire()
		header := nats.Header{wire.HeaderStream: {stream}, wire.HeaderRun: {run}}
		_ = conn.PublishMsg(&nats.Msg{Subject: wire.ReadersPrefix + c.prefix + subject, Header: header})
	}
}

// Open returns the flow of one run's messages on a subject, which must be closed.
func (c *Control) Open(subject string, log *slog.Logger) *Flow {
	if c == nil {
		return nil
	}
	address := c.address + strconv.FormatUint(c.count.Add(1), 10)
	return &Flow{control: c, subject: c.prefix + subject, address: address, log: log, groups: map[groupName]*group{}}
}

// receive leaves a failure to answer to the reader's next report.
func (c *Control) receive(message *nats.Msg) {
	if !wire.WantsReply(message) {
		message.Reply = ""
	}
	header, missed := c.note(message)
	if message.Reply == "" {
		return
	}
	conn, store := c.link.Wire()
	answer := &nats.Msg{Subject: message.Reply, Header: header}
	if missed != nil {
		defer missed.release()
		answer.Header = missed.Header()
		store.Attach(answer, missed.Body, wire.Published)
	}
	answer.Header.Set(wire.HeaderFlow, message.Subject)
	_ = conn.PublishMsg(answer)
}

// note takes in a report. It returns the message that it asks for, which the caller must release, or else a header.
func (c *Control) note(message *nats.Msg) (nats.Header, *kept) {
	report, isReport := wire.ParseReport(message.Data)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	f := c.flows[message.Subject]
	if f == nil {
		return nats.Header{wire.HeaderError: {"the file has ended"}}, nil
	}
	defer f.review()
	if message.Header.Get("Status") == "503" { // nobody listens to the call
		f.callEnds = 0
	}
	if !isReport {
		return nats.Header{wire.HeaderError: {"that is no report"}}, nil
	}
	g := f.note(report)
	if message.Reply == "" {
		return nil, nil
	}
	return nats.Header{wire.HeaderSent: {strconv.FormatUint(f.sent, 10)}}, f.findMissed(g)
}
