package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"runtime"
	"strconv"

	"github.com/streamd-io/streamd/daemon/broker"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/device"
	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/internal/plan"
)

// Datasets are those to serve or export, and how to show their progress.
type Datasets struct {
	Listings []dataset.Listing
	Show     dataset.ShowProgress
	// OnReady, if set, hears the server's URL whenever one has begun to be served.
	OnReady func(url string)
}

// tune is for a process that has no streams. While every one of Go's processors is in a call to C, its scheduler keeps
// taking them away and handing them to other threads, which costs a tenth of the time. So it gets some to leave idle.
func (d Datasets) tune() {
	const idle = 2
	cores := runtime.GOMAXPROCS(0)
	busy := 0
	for _, listing := range d.Listings {
		listing.Workers = cmp.Or(listing.Workers, cores)
		busy = max(busy, listing.Workers)
	}
	runtime.GOMAXPROCS(busy + idle)
	keepFrames()
}

// Export writes an epoch of the one dataset as files in a folder: at most limit batches, unless that is 0.
func (d Datasets) Export(ctx context.Context, executor plan.Executor, path string, epoch, limit int) error {
	d.tune()
	return d.Listings[0].Export(ctx, executor, d.Show, path, epoch, limit)
}

func (d Datasets) server(cfg *config.Config, executor plan.Executor, link *broker.Link, onLost func()) *dataset.Server {
	s := &dataset.Server{Prefix: cfg.NATS.Prefix, Shared: &cfg.SharedMemory, Executor: executor, Show: d.Show}
	s.Conn, s.Store = link.Wire()
	s.OnDeviceLost = onLost
	s.OnReady = func() {
		if d.OnReady != nil {
			d.OnReady(link.URL)
		}
	}
	return s
}

// MakePrivate gives the daemon a server of its own, and its share of a host on which torchrun has started several.
func MakePrivate(cfg *config.Config) {
	cfg.NATS = config.NATS{Listen: "127.0.0.1:0", Prefix: cfg.NATS.Prefix, Token: rand.Text(), KeepMiB: cfg.NATS.KeepMiB}
	cfg.IsPrivate = true
	if cfg.HasHTTP && !cfg.OnlyTrains && cfg.HTTP.Listen != config.Off {
		slog.Info("leaving http to the shared daemon; for a page, use a config with no streams, include, cluster or nats")
	}
	if !cfg.HasHTTP || !cfg.OnlyTrains {
		cfg.HTTP.Listen = config.Off
	}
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
