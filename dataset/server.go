package dataset

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
)

// ShowProgress starts to show how far a named job is, counted in a unit.
type ShowProgress func(name, unit string) status.Progress

// Server serves the datasets of a daemon. One that fails leaves the others, and says why to those who ask.
type Server struct {
	Conn     *nats.Conn
	Store    *wire.Store
	Prefix   string
	Shared   *sink.SharedMemory
	Executor plan.Executor
	Show     ShowProgress
	// OnReady is called whenever a dataset has begun to be served, and OnDeviceLost when none can be any longer.
	OnReady, OnDeviceLost func()

	running  sync.WaitGroup
	indexing sync.Mutex // each dataset indexes on all cores
	services []*service
}

// Start serves each dataset from when it is indexed until ctx ends.
func (s *Server) Start(ctx context.Context, listings []Listing) {
	for _, listing := range listings {
		service, err := newService(s.Conn, s.Store, s.Prefix, listing.Config)
		s.services = append(s.services, service)
		s.running.Go(func() {
			if err == nil {
				err = s.serve(ctx, listing, service)
			}
			if ctx.Err() != nil {
				return
			}
			service.failure.Store(&err)
			if errors.Is(err, plan.ErrDeviceLost) {
				s.OnDeviceLost()
			}
		})
	}
}

// serve returns why the dataset is no longer served.
func (s *Server) serve(ctx context.Context, listing Listing, service *service) error {
	s.indexing.Lock()
	d, err := listing.openAndReport(ctx, s.Executor, s.Show, service.setProgress)
	s.indexing.Unlock()
	if err != nil {
		return err
	}
	var shared *sink.SharedMemory
	if d.Transport == sink.BySharedMemory || d.Transport == sink.ByDevice {
		shared = s.Shared
		if err := shared.Prepare(nil); err != nil {
			d.log.Error("the dataset cannot be served", "cause", err)
			return loggedError{err}
		}
	}
	loader := d.NewLoader(shared)
	if err := service.serve(loader); err != nil {
		return err
	}
	s.OnReady()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-loader.ctx.Done():
		return fmt.Errorf("dataset %s: %w", d.Name, context.Cause(loader.ctx))
	}
}

// Wait returns the datasets' failures, once none is served any longer.
func (s *Server) Wait() (err error) {
	s.running.Wait()
	for _, service := range s.services {
		if failure := service.failure.Load(); failure != nil {
			err = errors.Join(err, *failure)
		}
	}
	return err
}

// Unsubscribe stops answering.
func (s *Server) Unsubscribe() {
	for _, service := range s.services {
		for _, subscription := range service.subscriptions {
			_ = subscription.Unsubscribe() // it fails only if the connection is closed
		}
	}
}

// Close frees the batches, and so comes after the Store has let go of them.
func (s *Server) Close() {
	for _, service := range s.services {
		if loader := service.loader.Load(); loader != nil {
			loader.Close()
		}
	}
}

// openAndReport is Open for a user who watches: it shows the progress, and logs each line of a failure.
func (l Listing) openAndReport(
	ctx context.Context, executor plan.Executor, show ShowProgress, onProgress func(done, total int),
) (*Dataset, error) {
	progress := show("indexing "+l.Name, "videos")
	d, err := Open(ctx, l, executor, func(done, total int) {
		onProgress(done, total)
		progress.Update(uint64(done), float64(done)/float64(total))
	})
	progress.Finish(ctx.Err() == nil)
	if err == nil || ctx.Err() != nil {
		return d, err
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		slog.Error("the dataset cannot be used", "dataset", l.Name, "cause", line)
	}
	return nil, loggedError{err}
}

// loggedError is a status.ErrLogged that keeps its own text.
type loggedError struct{ error }

func (e loggedError) Unwrap() []error { return []error{e.error, status.ErrLogged} }
