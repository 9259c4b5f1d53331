package daemon

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"

	"github.com/streamd-io/streamd/daemon/access"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/metrics"
	"github.com/streamd-io/streamd/daemon/web"
	"github.com/streamd-io/streamd/internal/certificate"
)

// listenHTTP returns no listener if HTTP is off.
func listenHTTP(cfg config.HTTP) (net.Listener, error) {
	if cfg.Listen == config.Off {
		return nil, nil
	}
	var secure *tls.Config
	if cfg.TLS.Cert != "" {
		var err error
		if secure, err = certificate.Server(cfg.TLS.Cert, cfg.TLS.Key); err != nil {
			return nil, fmt.Errorf("http.tls: %w", err)
		}
	}
	listener, err := access.Listen(cfg.Listen)
	if err != nil {
		const remedy = "set http.listen (or --http-listen) to another address or to off"
		return nil, config.ListenError("HTTP", cfg.Listen, err, remedy)
	}
	if secure != nil {
		return tls.NewListener(listener, secure), nil
	}
	return listener, nil
}

func (d *daemon) serveHTTP(listener net.Listener, cfg *config.Config) (stop func()) {
	users := access.New("http", cfg.SharedMemory.GroupID())
	server := web.NewServer(cfg.HTTP, users, d, metrics.Handler(d.readMetrics))
	go func() { _ = server.Serve(listener) }()
	scheme := "http://"
	if cfg.HTTP.TLS.Cert != "" {
		scheme = "https://"
	}
	slog.Info("serving the status page", "url", scheme+listener.Addr().String())
	return func() { _ = server.Close() }
}
