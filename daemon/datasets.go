package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
)

// Datasets are those to serve or export, and how to show their progress.
type Datasets struct {
	Listings []dataset.Listing
	Show     func(name, unit string) Progress
	// OnReady, if set, hears the server's URL whenever one has begun to be served.
	OnReady func(url string)
}

// tune is for a process that has no streams. While every one of Go's processors is in a call to C, its scheduler keeps
// taking them away and handing them to other threads, which costs a tenth of the time. So it gets some to leave idle.
func (d Datasets) tune() {
	const idle = 2
	cores, busy := runtime.GOMAXPROCS(0), 0
	for _, listing := range d.Listings {
		listing.Workers = cmp.Or(listing.Workers, cores)
		busy = max(busy, listing.Workers)
	}
	runtime.GOMAXPROCS(busy + idle)
	keepFrames()
}

// open logs each line of its failure, and marks it as logged.
func (d Datasets) open(ctx context.Context, listing dataset.Listing, executor plan.Executor, tell func(done, total int)) (*dataset.Dataset, error) {
	progress := d.Show("indexing "+listing.Name, "videos")
	opened, err := dataset.Open(ctx, listing, executor, func(done, total int) {
		tell(done, total)
		progress.Update(uint64(done), float64(done)/float64(total))
	})
	if progress.Finish(ctx.Err() == nil); err != nil && ctx.Err() == nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			slog.Error("the dataset cannot be used", "dataset", listing.Name, "cause", line)
		}
		return nil, loggedError{err}
	}
	return opened, err
}

// loggedError is an ErrStreamFailed that keeps its own text.
type loggedError struct{ error }

func (e loggedError) Unwrap() []error { return []error{e.error, ErrStreamFailed} }

// serving is the datasets of a running daemon.
type serving struct {
	running  sync.WaitGroup
	services []*dataset.Service
	loaders  []*dataset.Loader
	errs     []error
}

// serve serves each dataset from when it is indexed until ctx ends. One that fails leaves the others, and says why to
// those who ask, unless the device is lost to all.
func (d Datasets) serve(ctx context.Context, cfg *config.Config, executor plan.Executor, link *connection, onLost func()) *serving {
	s := &serving{loaders: make([]*dataset.Loader, len(d.Listings)), errs: make([]error, len(d.Listings))}
	conn, store := link.Wire()
	turn := make(chan struct{}, 1) // each indexes on all cores
	for i, listing := range d.Listings {
		service, err := dataset.Announce(conn, store, cfg.NATS.Prefix, listing.Config)
		s.services = append(s.services, service)
		s.running.Go(func() {
			if turn <- struct{}{}; err == nil {
				s.loaders[i], err = d.load(ctx, cfg, listing, executor, service)
			}
			if <-turn; err == nil {
				if d.OnReady != nil {
					d.OnReady(link.url)
				}
				err = awaitFailure(ctx, s.loaders[i])
			}
			if err == nil || ctx.Err() != nil {
				return
			}
			service.Fail(err)
			if s.errs[i] = err; errors.Is(err, plan.ErrDeviceLost) {
				onLost()
			}
		})
	}
	return s
}

func (d Datasets) load(ctx context.Context, cfg *config.Config, listing dataset.Listing, executor plan.Executor, service *dataset.Service) (*dataset.Loader, error) {
	opened, err := d.open(ctx, listing, executor, service.Progress)
	if err != nil {
		return nil, err
	}
	var shared *sink.SharedMemory
	if listing.Transport == settings.Shared {
		shared = &cfg.SharedMemory
		if err := shared.Prepare(nil); err != nil {
			slog.Error("the dataset cannot be served", "dataset", listing.Name, "cause", err)
			return nil, loggedError{err}
		}
	}
	loader := opened.NewLoader(shared)
	return loader, service.Serve(loader)
}

func awaitFailure(ctx context.Context, loader *dataset.Loader) error {
	select {
	case <-ctx.Done():
		return nil
	case <-loader.Context().Done():
		return fmt.Errorf("dataset %s: %w", loader.Name, context.Cause(loader.Context()))
	}
}

// wait returns once none is served any longer.
func (s *serving) wait() error {
	s.running.Wait()
	return errors.Join(s.errs...)
}

func (s *serving) silence() {
	for _, service := range s.services {
		service.Close()
	}
}

// free comes after the connection has let go of the batches.
func (s *serving) free() {
	for _, loader := range s.loaders {
		if loader != nil {
			loader.Close()
		}
	}
}
