package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"syscall"

	"github.com/streamd-io/streamd/daemon"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/progress"
	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/internal/plan"
)

// keepOnly leaves the config one dataset, and nothing else to run.
func keepOnly(cfg *config.Config, name string) error {
	only, err := cfg.Dataset(name)
	if err != nil {
		return usagef("%v", err)
	}
	cfg.Streams, cfg.Batches = nil, nil
	cfg.Includes, cfg.Unmatched = false, nil
	only.Siblings = cfg.Datasets
	cfg.Datasets = []*dataset.Config{only}
	cfg.Cluster = config.Cluster{}
	return nil
}

func listDatasets(cfg *config.Config) ([]dataset.Listing, error) {
	listings, err := dataset.ListTogether(cfg.Datasets)
	if err != nil {
		return nil, usageError{err}
	}
	return listings, nil
}

func withDatasets(
	ctx context.Context, cfg *config.Config, log logFlags, work func(plan.Executor, daemon.Datasets) error,
) error {
	return withExecutor(ctx, cfg, func(executor plan.Executor) error {
		listings, err := listDatasets(cfg)
		if err != nil {
			return err
		}
		screen := &progress.Screen{LogTo: log.writeTo}
		return work(executor, daemon.Datasets{Listings: listings, Show: screen.Show})
	})
}

// greeting is the one line that a private daemon prints for the program that has started it.
type greeting struct {
	URL    string `json:"url,omitempty"`
	Token  string `json:"token,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	Error  string `json:"error,omitempty"`
}

func (g greeting) print() { _ = json.NewEncoder(os.Stdout).Encode(g) } // if nobody reads it, the input has ended too

// stopWithInput stops the daemon when its input ends, as it does however the program that holds it dies.
func stopWithInput(ctx context.Context) {
	_, _ = io.Copy(io.Discard, os.Stdin)
	if ctx.Err() == nil {
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
	}
}
