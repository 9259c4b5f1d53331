package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/streamd-io/streamd/internal/config"
)

// listenHTTP returns no listener if HTTP is off.
func listenHTTP(cfg config.HTTP) (net.Listener, error) {
	if cfg.Listen == config.Off {
		return nil, nil
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, listenError("HTTP", cfg.Listen, err, "set http.listen (or --http-listen) to another address or to off")
	}
	return listener, nil
}

func listenError(what, address string, cause error, remedy string) error {
	var system *os.SyscallError
	if errors.As(cause, &system) {
		cause = system.Err
	}
	return fmt.Errorf("cannot listen for %s on %s: %w; %s", what, address, cause, remedy)
}

// serveHealth answers 200 even without NATS, since restarting the daemon would not bring the server back.
func serveHealth(listener net.Listener, natsConnected func() bool) (stop func()) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		health := map[string]string{"status": "ok", "nats": "connected"}
		if !natsConnected() {
			health = map[string]string{"status": "degraded", "nats": "disconnected"}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(health)
	})
	server := &http.Server{
		Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	go func() { _ = server.Serve(listener) }()
	slog.Info("serving health", "url", "http://"+listener.Addr().String()+"/healthz")
	return func() { _ = server.Close() }
}
