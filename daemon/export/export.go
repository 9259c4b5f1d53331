// Package export runs the streams of a config to files. It is not for other programs.
package export

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamd-io/streamd/daemon/broker"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/model/onnx"
	"github.com/streamd-io/streamd/pipeline"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
)

// Streams writes each output's messages, at most limit unless that is 0, as files in a folder.
func Streams(
	ctx context.Context, cfg *config.Config, executor plan.Executor, path string, limit uint64,
	show func(name, unit string) status.Progress,
) error {
	models := onnx.Runtime{Executor: executor, Repeatable: true}
	release, err := models.Load(cfg.Models())
	if err != nil {
		return err
	}
	defer release()
	var routes []sink.Route
	for _, keys := range cfg.Streams {
		routes = append(routes, routesOf(&keys)...)
	}
	folder, err := sink.OpenFolder(path, routes, limit)
	if err != nil {
		return err
	}
	defer folder.Close()
	options := chain.Options{Executor: executor, Sink: folder, SharedMemory: cfg.SharedMemory, Export: true, Limit: limit}
	if cfg.UsesWorkers() {
		link, err := broker.Connect(cfg.NATS)
		if err != nil {
			return err
		}
		defer link.Close()
		options.Models = model.OverNATS(link)
	}
	options.Models = models.Opener(options.Models)
	turns := make(chan struct{}, runtime.GOMAXPROCS(0)) // more files at once would only cost memory
	return runStreams(ctx, cfg, options, func(ctx context.Context, s *pipeline.Stream) error {
		keys := s.Settings()
		waitsForOthers := slices.ContainsFunc(keys.Outputs, func(o settings.Output) bool { return o.Batch != nil })
		if keys.Location.Kind == location.File && !waitsForOthers {
			turns <- struct{}{}
			defer func() { <-turns }()
		}
		progress := show(keys.Name, "frames")
		s.OnSent = func(count uint64, share float64) {
			if limit > 0 {
				share = max(share, float64(count)/float64(limit)/float64(len(keys.Outputs)))
			}
			progress.Update(count, share)
		}
		err := s.Run(ctx)
		if err == nil && ctx.Err() == nil || hasPublished(s) {
			err = cmp.Or(err, clearRest(folder, keys))
		}
		progress.Finish(err == nil)
		return err
	})
}

// runStreams lets one stream's failure stop the others only when the device is lost to all.
func runStreams(
	ctx context.Context, cfg *config.Config, options chain.Options, run func(context.Context, *pipeline.Stream) error,
) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group := pipeline.NewGroup(pipeline.Options{Options: options})
	streams, err := group.Start(cfg.Streams)
	if err != nil {
		return err
	}
	defer group.Wait()
	var running sync.WaitGroup
	var failed, lost atomic.Bool
	for _, s := range streams {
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
	return pipeline.Verdict(failed.Load(), lost.Load())
}

// routesOf returns where a stream's messages go, and the folders that are its own or its batches' even if none do.
func routesOf(keys *settings.Stream) []sink.Route {
	routes := []sink.Route{{Folder: keys.Name}}
	for _, output := range keys.Outputs {
		routes = append(routes, keys.Route(output))
		if output.Batch != nil {
			routes = append(routes, output.Batch.Route())
		}
	}
	return routes
}

func hasPublished(s *pipeline.Stream) bool {
	return slices.ContainsFunc(s.Status().Outputs, func(o status.Output) bool { return o.Published > 0 })
}

// clearRest removes the earlier export from those of a stream's folders that have had no message.
func clearRest(folder *sink.Folder, keys *settings.Stream) error {
	for _, route := range routesOf(keys) {
		if err := folder.Clear(route); err != nil {
			slog.Error("cannot remove the earlier export", "stream", keys.Name, "cause", err)
			return err
		}
	}
	return nil
}
