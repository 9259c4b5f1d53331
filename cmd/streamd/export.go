package main

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/streamd-io/streamd/daemon"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/export"
	"github.com/streamd-io/streamd/daemon/progress"
	"github.com/streamd-io/streamd/internal/plan"
)

type exportCommand struct {
	input
	Out     string `required:"" placeholder:"DIR" help:"The folder for the files."`
	Frames  *int   `placeholder:"N" help:"Stop each stream, each of its outputs, or the dataset after this many messages."`
	Dataset string `placeholder:"NAME" help:"Write an epoch of this dataset, and no stream."`
	Epoch   *int   `placeholder:"E" help:"The dataset's epoch. The default is 0."`
}

func (*exportCommand) Help() string {
	return "The files are named DIR/<stream or dataset>[/<output>]/<number>.safetensors."
}

func (c *exportCommand) Run(ctx context.Context, log logFlags) error {
	limit, epoch := *cmp.Or(c.Frames, new(0)), *cmp.Or(c.Epoch, new(0))
	switch {
	case c.Frames != nil && limit < 1:
		return usagef("--frames must be at least 1")
	case c.Epoch != nil && (c.Dataset == "" || epoch < 0):
		return usagef("--epoch goes with --dataset, and counts from 0")
	}
	cfg, err := c.load("export")
	if err != nil {
		return err
	}
	if c.Dataset == "" {
		return c.exportStreams(ctx, cfg, limit, log)
	}
	if err := keepOnly(cfg, c.Dataset); err != nil {
		return err
	}
	return withDatasets(ctx, cfg, log, func(executor plan.Executor, datasets daemon.Datasets) error {
		return datasets.Export(ctx, executor, c.Out, epoch, limit)
	})
}

func (c *exportCommand) exportStreams(ctx context.Context, cfg *config.Config, limit int, log logFlags) error {
	switch {
	case len(cfg.Streams)+len(cfg.Datasets) == 0:
		return usagef("the config has no streams, so there is nothing to export")
	case len(cfg.Streams) == 0:
		return usagef("the config has only datasets; add --dataset %s", cfg.Datasets[0].Name)
	case cfg.UsesWorkers() && cfg.NATS.URL == "":
		return usagef("export starts no NATS server, so detect needs nats.url to name the one that the detectors use")
	case len(cfg.Datasets) > 0:
		slog.Info("exporting the streams only; --dataset exports a dataset")
	}
	screen := &progress.Screen{LogTo: log.writeTo}
	return withExecutor(ctx, cfg, func(executor plan.Executor) error {
		c.printChosen()
		return export.Streams(ctx, cfg, executor, c.Out, uint64(limit), screen.Show)
	})
}
