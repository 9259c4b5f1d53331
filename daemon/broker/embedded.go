package broker

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/daemon/access"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/certificate"
)

const embeddedMaxPayload = 8 << 20

func startEmbedded(cfg config.NATS, group int) (_ *server.Server, err error) {
	limitGarbage()
	socket, err := access.Listen(cfg.Listen)
	if err != nil {
		return nil, config.ListenError("NATS", cfg.Listen, err,
			"set nats.listen (or --nats-listen) to another address, or nats.url to use a server that is running")
	}
	defer func() {
		if err != nil {
			_ = socket.Close()
		}
	}()
	options := &server.Options{MaxPayload: embeddedMaxPayload, NoSigs: true}
	options.NoFastProducerStall = true // a subscriber that is far behind misses messages, and holds up nobody
	options.SyncInterval = time.Second // what a loss of power can take from the store
	if cfg.TLS.Cert != "" {
		if options.TLSConfig, err = certificate.Server(cfg.TLS.Cert, cfg.TLS.Key); err != nil {
			return nil, fmt.Errorf("nats.tls: %w", err)
		}
	}
	clients := newListener(socket, cfg, group, options)
	embedded, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("starting the embedded NATS server: %w", err)
	}
	log := &serverLog{budget: rate.NewLimiter(rate.Every(10*time.Second), 5), fatal: make(chan error, 1)}
	embedded.SetLogger(log, false, false)
	clients.attach(embedded)
	embedded.Start()
	select {
	case cause := <-log.fatal:
		_ = clients.Close() // Shutdown would wait for ever for an accept loop that has not started
		return nil, fmt.Errorf("starting the embedded NATS server: %w", cause)
	default:
		return embedded, nil
	}
}

// stopEmbedded first gives subscribers a moment to read the last messages.
// The shutdown itself waits for a frozen one, so the end of the process may have to finish it.
func stopEmbedded(ctx context.Context, embedded *server.Server) {
	ctx, done := context.WithTimeout(ctx, 3*time.Second)
	go func() {
		defer done()
		for ctx.Err() == nil && hasBacklog(embedded) {
			time.Sleep(5 * time.Millisecond)
		}
		embedded.Shutdown()
	}()
	<-ctx.Done()
}

func hasBacklog(embedded *server.Server) bool {
	clients, err := embedded.Connz(nil)
	return err == nil && slices.ContainsFunc(clients.Conns, func(c *server.ConnInfo) bool { return c.Pending > 0 })
}

// serverLog passes on what an operator must know, such as a subscriber being cut off.
type serverLog struct {
	budget *rate.Limiter
	fatal  chan error
}

func (l *serverLog) Errorf(format string, args ...any) {
	if l.budget.Allow() {
		slog.Warn("embedded NATS server", "message", fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Fatalf(format string, args ...any) {
	cause := fmt.Errorf(format, args...)
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			cause = err
		}
	}
	select {
	case l.fatal <- cause:
	default:
	}
}

func (l *serverLog) Noticef(format string, args ...any) {
	if strings.Contains(fmt.Sprintf(format, args...), "Slow Consumer Detected") {
		l.Errorf(format, args...)
	}
}

func (*serverLog) Warnf(format string, args ...any) {
	slog.Debug("embedded NATS server", "message", fmt.Sprintf(format, args...))
}

func (*serverLog) Debugf(string, ...any) {}
func (*serverLog) Tracef(string, ...any) {}

// ballast is never touched, so it takes no memory. It only raises the heap size that collections are paced by.
var ballast []byte //nolint:unused // see above

// limitGarbage keeps the server's garbage, a copy of every message, to 8 MiB and a quarter of the live heap.
// By default it would double the memory that a slow subscriber's backlog takes.
func limitGarbage() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 32<<20)
		debug.SetGCPercent(25)
	}
}
