package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"github.com/streamd-io/streamd/daemon"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/device"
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
	cfg.Datasets = []*dataset.Config{only}
	cfg.Cluster = config.Cluster{}
	return nil
}

func listDatasets(cfg *config.Config) ([]dataset.Listing, error) {
	listings, errs := make([]dataset.Listing, len(cfg.Datasets)), make([]error, len(cfg.Datasets))
	for i, settings := range cfg.Datasets {
		listings[i], errs[i] = dataset.List(settings)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, usageError{err}
	}
	return listings, nil
}

func withDatasets(cfg *config.Config, progress *screen, work func(plan.Executor, daemon.Datasets) error) error {
	return withExecutor(cfg, func(executor plan.Executor) error {
		listings, err := listDatasets(cfg)
		if err != nil {
			return err
		}
		return work(executor, daemon.Datasets{Listings: listings, Show: progress.show})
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

// makePrivate gives the daemon a server of its own, and its share of a host on which torchrun has started several.
func makePrivate(cfg *config.Config) {
	cfg.NATS = config.NATS{Listen: "127.0.0.1:0", Prefix: cfg.NATS.Prefix, Token: rand.Text(), KeepMiB: cfg.NATS.KeepMiB}
	cfg.HTTP.Listen = config.Off
	if ranks, _ := strconv.Atoi(os.Getenv("LOCAL_WORLD_SIZE")); ranks > 1 {
		for _, dataset := range cfg.Datasets {
			dataset.PrefetchMiB = (dataset.PrefetchMiB + ranks - 1) / ranks
			if dataset.Workers == 0 {
				dataset.Workers = (runtime.GOMAXPROCS(0) + ranks - 1) / ranks
			}
		}
	}
	if rank, _ := strconv.Atoi(os.Getenv("LOCAL_RANK")); rank > 0 && cfg.Device.Kind == config.Auto {
		if gpus, err := device.GPUs(); err == nil {
			cfg.Device.GPU = rank % len(gpus)
		}
	}
}

// stopWithInput stops the daemon when its input ends, as it does however the program that holds it dies.
func stopWithInput(ctx context.Context) {
	_, _ = io.Copy(io.Discard, os.Stdin)
	if ctx.Err() == nil {
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
	}
}
