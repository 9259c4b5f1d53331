package daemon

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/sink"
)

// stopGrace is how long a daemon that is told to stop still waits for a server or a subscriber.
const stopGrace = 2 * time.Second

// connection is to the configured server, or to the embedded one, which then ends with it.
type connection struct {
	*sink.NATS
	url        string
	stopServer func()
}

func (c *connection) close() {
	c.Close()
	c.stopServer()
}

// connectNATS connects to the configured server, or starts the embedded one and connects to that.
func connectNATS(ctx context.Context, cfg config.NATS) (*connection, error) {
	waiting := grace.After(ctx, stopGrace)
	url, stopServer, route := cfg.URL, func() {}, nats.SetCustomDialer(dialer{waiting})
	shown := url
	if url == "" {
		server, err := startEmbedded(cfg)
		if err != nil {
			return nil, err
		}
		url, stopServer, route = "nats://"+server.Addr().String(), func() { stopEmbedded(waiting, server) }, nats.InProcessServer(server)
		shown, cfg.TLS = cfg.EmbeddedURL(server.Addr().String()), config.TLS{} // nothing leaves the process
	}
	publisher, err := connectTo(url, cfg, route)
	if err != nil {
		stopServer()
		return nil, err
	}
	return &connection{publisher, shown, stopServer}, nil
}

func connectTo(url string, cfg config.NATS, more ...nats.Option) (*sink.NATS, error) {
	options, err := ClientOptions(cfg)
	if err != nil {
		return nil, err
	}
	publisher, err := sink.Connect(url, cfg.Prefix, cfg.KeepMiB<<20, append(options, more...)...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", url, err)
	}
	return publisher, nil
}

// ClientOptions returns the login and the certificates of a config.
func ClientOptions(cfg config.NATS) (options []nats.Option, err error) {
	switch {
	case cfg.Username != "":
		options = append(options, nats.UserInfo(cfg.Username, cfg.Password))
	case cfg.Token != "":
		options = append(options, nats.Token(cfg.Token))
	case cfg.Credentials != "":
		options = append(options, nats.UserCredentials(cfg.Credentials))
	case cfg.NKey != "":
		option, err := nats.NkeyOptionFromSeed(cfg.NKey)
		if err != nil {
			return nil, fmt.Errorf("nats.nkey: %w", err)
		}
		options = append(options, option)
	}
	if cfg.TLS.CA != "" {
		options = append(options, nats.RootCAs(cfg.TLS.CA))
	}
	if cfg.TLS.Cert != "" {
		options = append(options, nats.ClientCert(cfg.TLS.Cert, cfg.TLS.Key))
	}
	return options, nil
}
