// Package export runs the streams of a config to files. It is not for other programs.
package export

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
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
	if err := os.MkdirAll(path, 0o777); err != nil {
		return fmt.Errorf("cannot export there: %w", err)
	}
	folder := sink.Folder(path)
	options := chain.Options{Executor: executor, Sink: folder, SharedMemory: cfg.SharedMemory, Export: true, Limit: limit}
	if cfg.UsesModels() {
		link, err := broker.Connect(cfg.NATS)
		if err != nil {
			return err
		}
		defer link.Close()
		options.Models = model.OverNATS(link)
	}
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
		warnOfLeftovers(folder, s)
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

func warnOfLeftovers(folder sink.Folder, s *pipeline.Stream) {
	keys := s.Settings()
	for i, report := range s.Status().Outputs {
		output := keys.Outputs[i]
		if output.Batch != nil && output.Pipeline.EndsInImage() {
			continue // it has no files of its own
		}
		for _, isJSON := range []bool{false, true} {
			next := folder.Path(keys.Route(output), report.Published, isJSON)
			if _, missing := os.Stat(next); missing == nil {
				slog.Warn("files of an earlier, longer export remain", "stream", keys.Name, "from", next)
			}
		}
	}
}
