package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/streamd-io/streamd/internal/shm"
)

const (
	// The two add up to less than the 3 s within which the daemon ends.
	stopLimit = 2700 * time.Millisecond
	logLimit  = 150 * time.Millisecond
	// drainLimit is for the other commands. An export would rather finish its files than be prompt.
	drainLimit = 20 * time.Second
)

// untilSignal returns a context that SIGTERM or Ctrl-C ends. A second signal ends the process at once.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop)
	return ctx
}

// endStuckDaemon is for what no context interrupts, such as a read from a hung mount.
func endStuckDaemon() {
	time.Sleep(stopLimit)
	time.AfterFunc(logLimit, func() { os.Exit(0) }) // the log may be what is stuck
	slog.Warn("exiting without waiting for what is stuck", "after", stopLimit)
	shm.RemoveOpen()
	os.Exit(0)
}

func endStuckCommand() {
	time.Sleep(drainLimit)
	slog.Error("the streams did not drain in time", "limit", drainLimit)
	os.Exit(exitFailure)
}
