package daemon

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/metrics"
	"github.com/streamd-io/streamd/daemon/web"
	"github.com/streamd-io/streamd/internal/certificate"
)

// maxConnections keeps descriptors for the cameras.
const maxConnections = 512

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
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		const remedy = "set http.listen (or --http-listen) to another address or to off"
		return nil, config.ListenError("HTTP", cfg.Listen, err, remedy)
	}
	listener = netutil.LimitListener(listener, maxConnections)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, nil
}

func (d *daemon) serveHTTP(listener net.Listener, cfg config.HTTP) (stop func()) {
	server := &http.Server{
		Handler:     web.Handler(cfg, d, metrics.Handler(d.readMetrics)),
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
	go func() { _ = server.Serve(listener) }()
	scheme := "http://"
	if cfg.TLS.Cert != "" {
		scheme = "https://"
	}
	slog.Info("serving the status page", "url", scheme+listener.Addr().String())
	return func() { _ = server.Close() }
}
