package daemon

import (
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/sink"
)

// connectNATS connects to the configured server, or starts the embedded one and connects to that.
func connectNATS(cfg config.NATS) (publisher *sink.NATS, disconnect func(), err error) {
	options, err := clientOptions(cfg)
	if err != nil {
		return nil, nil, err
	}
	url, stopServer := cfg.URL, func() {}
	if url == "" {
		server, err := startEmbedded(cfg)
		if err != nil {
			return nil, nil, err
		}
		url, stopServer = "nats://"+server.Addr().String(), func() { stopEmbedded(server) }
		options = append(options, nats.InProcessServer(server))
	}
	if publisher, err = sink.Connect(url, cfg.Prefix, options...); err != nil {
		stopServer()
		return nil, nil, fmt.Errorf("cannot connect to NATS at %s: %w", location.Redact(url), err)
	}
	subjects := cfg.Prefix + ".frames.>"
	slog.Info("publishing", "url", url, "subjects", subjects,
		"subscribe", fmt.Sprintf("nats sub --server %s --headers-only '%s'", url, subjects))
	return publisher, func() {
		publisher.Close()
		stopServer()
	}, nil
}

func clientOptions(cfg config.NATS) (options []nats.Option, err error) {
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
