// Package daemon runs all the streams of a config, to NATS or to files.
package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/stream"
)

// ErrStreamFailed means that a stream failed, and has logged why.
var ErrStreamFailed = errors.New("a stream failed")

// Run publishes the streams until all have ended, or until ctx ends and they have drained.
func Run(ctx context.Context, cfg *config.Config, executor plan.Executor) error {
	returnFrames()
	listener, err := listenHTTP(cfg.HTTP)
	if err != nil {
		return err
	}
	if listener != nil {
		defer listener.Close()
	}
	publisher, disconnect, err := connectNATS(ctx, cfg.NATS)
	if err != nil {
		return err
	}
	defer disconnect()
	if listener != nil {
		defer serveHealth(listener, publisher.Connected)()
	}

	options := stream.Options{Executor: executor, Sink: publisher, Detectors: publisher, Threads: threadsEach(cfg), OnEvent: func(event stream.Event) {
		body, _ := json.Marshal(event) // strings and integers always encode
		if err := publisher.Announce(event.Stream, body); err != nil {
			slog.Debug("an event was not published", "stream", event.Stream, "event", event.Event, "cause", err)
		}
	}}
	err = runStreams(ctx, cfg, options, func(ctx context.Context, s *stream.Stream) error {
		for topic, snapshot := range s.Snapshots() {
			stop, err := publisher.Answer("snapshot."+topic, snapshot)
			if err != nil {
				slog.Warn("snapshots cannot be served", "stream", topic, "cause", err)
				continue
			}
			defer stop()
		}
		return s.Run(ctx)
	})
	publisher.Linger(ctx)
	if ctx.Err() != nil && errors.Is(err, ErrStreamFailed) && !errors.Is(err, plan.ErrDeviceLost) {
		return nil // being told to stop is no failure, whatever became of a stream before
	}
	return err
}

// threadsEach gives a decoder several cores only when no other stream needs them.
func threadsEach(cfg *config.Config) int { return runtime.GOMAXPROCS(0) / len(cfg.Streams) }

// runStreams lets one stream's failure stop the others only when the device is lost to all.
func runStreams(ctx context.Context, cfg *config.Config, options stream.Options, run func(context.Context, *stream.Stream) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, err := stream.Start(ctx, cfg, options)
	if err != nil {
		return err
	}
	defer group.Wait()
	var running sync.WaitGroup
	var failed, lost atomic.Bool
	for _, s := range group.Streams {
		running.Go(func() {
			err := run(ctx, s)
			if err != nil {
				failed.Store(true)
			}
			if errors.Is(err, plan.ErrDeviceLost) {
				lost.Store(true)
				stop()
			}
		})
	}
	running.Wait()
	switch {
	case lost.Load():
		return errors.Join(ErrStreamFailed, plan.ErrDeviceLost)
	case failed.Load():
		return ErrStreamFailed
	default:
		return nil
	}
}
