// Package broker connects a daemon to NATS, and runs the embedded server. It is not for other programs.
package broker

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/internal/natsconn"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/sink/store"
)

const (
	// stopGrace is how long a daemon that is told to stop still waits for a server or a subscriber.
	stopGrace = 2 * time.Second
	// eventsGrace leaves time for the last events of the streams that a blocked write has held until then.
	eventsGrace = stopGrace + 400*time.Millisecond
	// storeGrace leaves time for those events too, and then to save what the store has not taken before the daemon exits.
	storeGrace = stopGrace + 200*time.Millisecond
	// controlPatience has a frozen server given up before the other nodes give this one up.
	controlPatience = 600 * time.Millisecond
)

// Link is a daemon's connections to the configured server, or to the embedded one, which then ends with it.
type Link struct {
	*sink.NATS
	Events *sink.Events
	Store  *store.Writer // nil if the config has none
	URL    string        // for clients

	stopServer func()
}

// Open connects to the configured server, or starts the embedded one and connects to that.
// With no login, the embedded one lets in the members of a group too, unless that is -1.
func Open(ctx context.Context, cfg config.NATS, group int) (*Link, error) {
	waiting := grace.After(ctx, stopGrace)
	link := &Link{URL: cfg.URL, stopServer: func() {}}
	route := nats.SetCustomDialer(dialer{waiting})
	eventsRoute := nats.SetCustomDialer(dialer{grace.After(ctx, eventsGrace)})
	var embedded *server.Server
	if cfg.URL == "" {
		server, err := startEmbedded(cfg, group)
		if err != nil {
			return nil, err
		}
		embedded = server
		link.URL = cfg.EmbeddedURL(server.Addr().String())
		link.stopServer = func() { stopEmbedded(waiting, server) }
		route = nats.InProcessServer(server)
		eventsRoute = route
		cfg.URL, cfg.TLS = "nats://"+server.Addr().String(), config.TLS{} // nothing leaves the process
	}
	if err := link.connect(cfg, route, eventsRoute); err != nil {
		link.stopServer()
		return nil, err
	}
	if embedded != nil {
		link.Subscribers = embedded.GlobalAccount().Interest
	}
	if err := link.openStore(cfg, eventsRoute, embedded); err != nil {
		link.Close()
		return nil, err
	}
	if link.Store != nil {
		context.AfterFunc(grace.After(ctx, storeGrace), link.Store.Abandon)
	}
	return link, nil
}

func (l *Link) connect(cfg config.NATS, route, eventsRoute nats.Option) (err error) {
	if l.NATS, err = Connect(cfg, route); err != nil {
		return err
	}
	options, err := ClientOptions(cfg)
	if err == nil {
		l.Events, err = l.ConnectEvents(cfg.URL, append(options, eventsRoute)...)
	}
	if err != nil {
		l.NATS.Close()
	}
	return err
}

// Problems says what goes wrong although the server answers.
func (l *Link) Problems() []status.Finding {
	if !l.Connected() {
		return nil
	}
	return append(l.NATS.Problems(), l.Events.Problems()...)
}

// Close sends what is left, and disconnects.
func (l *Link) Close() {
	var closing sync.WaitGroup
	closing.Go(l.Events.Close)
	closing.Go(l.Store.Close)
	l.NATS.Close()
	closing.Wait()
	l.stopServer()
}

// Connect makes one connection to the configured server.
func Connect(cfg config.NATS, more ...nats.Option) (*sink.NATS, error) {
	options, err := ClientOptions(cfg)
	if err != nil {
		return nil, err
	}
	publisher, err := sink.Connect(cfg.URL, cfg.Prefix, cfg.KeepMiB<<20, append(options, more...)...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", cfg.URL, err)
	}
	return publisher, nil
}

// ConnectControl makes a cluster's own connection, so that tensors cannot hold up a heartbeat.
// The Link reports outages.
func ConnectControl(ctx context.Context, cfg config.NATS) (*nats.Conn, error) {
	options, err := ClientOptions(cfg)
	if err != nil {
		return nil, err
	}
	complaints := rate.Sometimes{Interval: time.Minute}
	complain := func(_ *nats.Conn, _ *nats.Subscription, err error) {
		complaints.Do(func() { slog.Warn("NATS reports an error on the cluster's connection", "cause", err) })
	}
	conn, err := natsconn.Connect(cfg.URL, append(options,
		nats.Name("streamd control"), nats.SetCustomDialer(dialer{grace.After(ctx, stopGrace)}), nats.ErrorHandler(complain),
		nats.RetryOnFailedConnect(true), nats.ReconnectWait(250*time.Millisecond), nats.ReconnectBufSize(-1),
		nats.PingInterval(controlPatience), nats.FlusherTimeout(2*controlPatience))...)
	if err != nil {
		return nil, err
	}
	return conn.Conn, nil
}
