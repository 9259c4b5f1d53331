// Package daemon runs all the streams and datasets of a config, to NATS or to files.
package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/stream"
	"github.com/streamd-io/streamd/sink"
)

// ErrStreamFailed means that a stream or a dataset failed, and has logged why.
var ErrStreamFailed = errors.New("a stream failed")

// Run publishes the streams and serves the datasets until all have ended, or until ctx ends and they have drained.
func Run(ctx context.Context, cfg *config.Config, executor plan.Executor, datasets Datasets) error {
	if len(cfg.Streams) > 0 {
		returnFrames()
	} else {
		datasets.tune()
	}
	listener, err := listenHTTP(cfg.HTTP)
	if err != nil {
		return err
	}
	if listener != nil {
		defer listener.Close()
	}
	link, err := connectNATS(ctx, cfg.NATS)
	if err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	served := datasets.serve(working, cfg, executor, link, stop)
	defer served.free()
	defer link.close()
	defer served.silence()
	if listener != nil {
		defer serveHealth(listener, link.Connected)()
	}
	if len(cfg.Streams) > 0 {
		slog.Info("publishing", "url", link.url, "watch", fmt.Sprintf("streamd tap --url %s --prefix %s", link.url, cfg.NATS.Prefix),
			"subscribe", fmt.Sprintf("nats sub --server %s --headers-only '%s.frames.>'", link.url, cfg.NATS.Prefix))
		err = publish(working, cfg, executor, link.NATS)
	} else {
		slog.Info("serving datasets", "url", link.url)
	}
	if err != nil && (!errors.Is(err, ErrStreamFailed) || errors.Is(err, plan.ErrDeviceLost)) {
		stop()
	}
	err = errors.Join(err, served.wait())
	if ctx.Err() != nil && errors.Is(err, ErrStreamFailed) && !errors.Is(err, plan.ErrDeviceLost) {
		return nil // being told to stop is no failure, whatever became of a stream before
	}
	return err
}

func publish(ctx context.Context, cfg *config.Config, executor plan.Executor, publisher *sink.NATS) error {
	options := stream.Options{Executor: executor, Sink: publisher, Detectors: publisher, Threads: threadsEach(cfg), OnEvent: func(event stream.Event) {
		body, _ := json.Marshal(event) // strings and integers always encode
		if err := publisher.Announce(event.Stream, body); err != nil {
			slog.Debug("an event was not published", "stream", event.Stream, "event", event.Event, "cause", err)
		}
	}}
	defer publisher.Linger(ctx)
	return runStreams(ctx, cfg, options, func(ctx context.Context, s *stream.Stream) error {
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
