package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"

	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/stream"
	"github.com/streamd-io/streamd/sink"
)

// Progress shows how far one stream's export is.
type Progress interface {
	Update(messages uint64, share float64)
	Finish(succeeded bool)
}

// Export writes each output's messages, at most limit unless that is 0, as files in a folder.
func Export(ctx context.Context, cfg *config.Config, executor plan.Executor, path string, limit uint64, show func(stream string) Progress) error {
	if err := os.MkdirAll(path, 0o777); err != nil {
		return fmt.Errorf("cannot export there: %w", err)
	}
	folder := sink.Folder(path)
	turns := make(chan struct{}, runtime.GOMAXPROCS(0)) // more files at once would only cost memory
	return runStreams(ctx, cfg.Streams, func(ctx context.Context, s config.Stream) error {
		if s.Location.Kind == location.File {
			turns <- struct{}{}
			defer func() { <-turns }()
		}
		progress := show(s.Name)
		err := stream.Run(ctx, s, stream.Options{
			Executor: executor, Sink: folder, Threads: threadsEach(cfg), Export: true, Limit: limit,
			OnSent: func(count uint64, share float64) {
				if limit > 0 {
					share = max(share, float64(count)/float64(limit)/float64(len(s.Outputs)))
				}
				progress.Update(count, share)
			},
			OnEvent: func(event stream.Event) {
				if event.Event == "ended" {
					warnOfLeftovers(folder, s, event)
				}
			},
		})
		progress.Finish(err == nil)
		return err
	})
}

func warnOfLeftovers(folder sink.Folder, s config.Stream, end stream.Event) {
	for _, output := range s.Outputs {
		counts, named := end.Outputs[output.Name]
		if !named {
			counts = end.Counts
		}
		next := folder.Path(s.Topic(output), counts.Published)
		if _, missing := os.Stat(next); missing == nil {
			slog.Warn("files of an earlier, longer export remain", "stream", s.Name, "from", next)
		}
	}
}
