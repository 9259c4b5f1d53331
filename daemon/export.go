package daemon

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

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
)

// Export writes each output's messages, at most limit unless that is 0, as files in a folder.
func Export(ctx context.Context, cfg *config.Config, executor plan.Executor, path string, limit uint64, show func(stream string) status.Progress) error {
	if err := os.MkdirAll(path, 0o777); err != nil {
		return fmt.Errorf("cannot export there: %w", err)
	}
	folder, streams := sink.Folder(path), map[string]*settings.Stream{}
	for i := range cfg.Streams {
		streams[cfg.Streams[i].Name] = &cfg.Streams[i]
	}
	options := pipeline.Options{Executor: executor, Sink: folder, Export: true, Limit: limit, OnEvent: func(event status.Event) {
		if event.Event == "ended" {
			warnOfLeftovers(folder, streams[event.Stream], event)
		}
	}}
	if cfg.Detects() {
		detectors, err := connectTo(cfg.NATS.URL, cfg.NATS)
		if err != nil {
			return err
		}
		defer detectors.Close()
		options.Detectors = detectors
	}
	turns := make(chan struct{}, runtime.GOMAXPROCS(0)) // more files at once would only cost memory
	return runStreams(ctx, cfg, options, func(ctx context.Context, s *pipeline.Stream) error {
		keys := s.Config()
		waitsForOthers := slices.ContainsFunc(keys.Outputs, func(o settings.Output) bool { return o.Batch != nil })
		if keys.Location.Kind == location.File && !waitsForOthers {
			turns <- struct{}{}
			defer func() { <-turns }()
		}
		progress := show(keys.Name)
		s.OnSent = func(count uint64, share float64) {
			if limit > 0 {
				share = max(share, float64(count)/float64(limit)/float64(len(keys.Outputs)))
			}
			progress.Update(count, share)
		}
		err := s.Run(ctx)
		progress.Finish(err == nil)
		return err
	})
}

// runStreams lets one stream's failure stop the others only when the device is lost to all.
func runStreams(ctx context.Context, cfg *config.Config, options pipeline.Options, run func(context.Context, *pipeline.Stream) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group := pipeline.NewGroup(cfg.SharedMemory, options)
	streams, err := group.Start(cfg)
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
	return verdict(failed.Load(), lost.Load())
}

func warnOfLeftovers(folder sink.Folder, s *settings.Stream, end status.Event) {
	for _, output := range s.Outputs {
		counts, named := end.Outputs[output.Label()]
		if !named {
			counts = end.Counts
		}
		detect := output.Pipeline.Detect
		if output.Batch != nil && detect == nil {
			continue // it has no files of its own
		}
		next := folder.Path(s.Route(output), counts.Published, detect != nil && detect.NMS != nil && detect.NMS.Encoding == "json")
		if _, missing := os.Stat(next); missing == nil {
			slog.Warn("files of an earlier, longer export remain", "stream", s.Name, "from", next)
		}
	}
}
