package web

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/streamd-io/streamd/daemon/access"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/connpool"
)

// connKey finds a request's socket in its context.
type connKey struct{}

// NewServer returns a server for TCP connections, with or without TLS.
func NewServer(cfg config.HTTP, users *access.Users, daemon Daemon, metrics http.Handler) *http.Server {
	return &http.Server{
		Handler:     logPanics(trimSlash(handler(cfg, users, daemon, buffered(metrics)))),
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ConnState:      limitConnections(),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, connpool.TCP(conn))
		},
	}
}

// logPanics reports a fault of ours. The server would put it in its ErrorLog, among the clients' failed handshakes.
func logPanics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				slog.Error("an HTTP handler has crashed", "cause", cause, "stack", string(debug.Stack()))
				refuse(w, http.StatusInternalServerError, "this is a fault in streamd; its log has more")
			}
		}()
		next.ServeHTTP(w, request)
	})
}

// trimSlash serves //api as /api. A proxy that swaps /cameras for / sends that, and a redirect would lose its prefix.
func trimSlash(next http.Handler) http.Handler {
	trimmed := http.StripPrefix("/", next)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasPrefix(request.URL.EscapedPath(), "//") {
			trimmed.ServeHTTP(w, request)
		} else {
			next.ServeHTTP(w, request)
		}
	})
}

// limitConnections keeps descriptors for the cameras. There are two pools, so that no number of connections that
// ask nothing can cut off an answer.
func limitConnections() func(net.Conn, http.ConnState) {
	size := connpool.Share(16, 512)
	waiting, answered := connpool.New("HTTP, with no request", size), connpool.New("HTTP, being answered", size)
	return func(conn net.Conn, state http.ConnState) {
		waiting.Remove(conn.RemoteAddr())
		answered.Remove(conn.RemoteAddr())
		switch state {
		case http.StateNew, http.StateIdle:
			waiting.Add(conn)
		case http.StateActive:
			answered.Add(conn)
		}
	}
}

// buffered sends an answer after its handler has returned, so that a slow reader holds nothing that the handler limits.
func buffered(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer := &bufferedAnswer{ResponseWriter: w}
		next.ServeHTTP(answer, request)
		_, _ = answer.body.WriteTo(w) // it fails only if the asker has gone
	})
}

type bufferedAnswer struct {
	http.ResponseWriter
	body bytes.Buffer
}

func (b *bufferedAnswer) Write(data []byte) (int, error) { return b.body.Write(data) }
