package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/daemon"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/device"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/typo"
	"github.com/streamd-io/streamd/model/onnx"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
)

type runCommand struct {
	Config     string `arg:"" optional:"" help:"The config file."`
	Source     string `placeholder:"URL" help:"A video, picture or camera to publish as the stream \"default\"."`
	Preset     string `placeholder:"NAME" help:"The pipeline for --source: ${presets}. The default is yolo."`
	Device     string `placeholder:"DEVICE" help:"Overrides device: auto, cpu, cuda or cuda:N."`
	NATSListen string `name:"nats-listen" placeholder:"HOST:PORT" help:"Overrides nats.listen."`
	HTTPListen string `name:"http-listen" placeholder:"HOST:PORT" help:"Overrides http.listen."`
	Dataset    string `placeholder:"NAME" help:"Serves only this dataset of the config, and no stream."`
	Private    bool   `help:"With --dataset, for a program that starts its own daemon."`
}

func (*runCommand) Help() string {
	return "Give it a config file or --source. " +
		"With --private it prints a private server's URL and token as JSON, and ends when its input does."
}

func (c *runCommand) Run(ctx context.Context, log logFlags) error {
	err := c.run(ctx, log)
	if err != nil && c.Private {
		greeting{Error: secret.Hide(err.Error())}.print()
	}
	return err
}

func (c *runCommand) run(ctx context.Context, log logFlags) error {
	file := c.follow()
	cfg, err := c.config()
	if err == nil {
		err = c.adjust(cfg)
	}
	if err != nil {
		return err
	}
	if c.Private {
		file = nil
		daemon.MakePrivate(cfg)
		signal.Ignore(syscall.SIGPIPE) // the reader of the log may die first
		go stopWithInput(ctx)
	}
	return withDatasets(ctx, cfg, log, func(executor plan.Executor, datasets daemon.Datasets) error {
		if c.Private {
			datasets.OnReady = func(url string) { greeting{URL: url, Token: cfg.NATS.Token, Prefix: cfg.NATS.Prefix}.print() }
		}
		return daemon.Run(ctx, cfg, file, executor, datasets)
	})
}

// follow returns nil if there is no file. A daemon with no use for SIGHUP ends with its terminal.
func (c *runCommand) follow() *config.File {
	if c.Config == "" {
		return nil
	}
	hangups := make(chan os.Signal, 1)
	if !c.Private {
		signal.Notify(hangups, syscall.SIGHUP)
	}
	return &config.File{Path: c.Config, Adjust: c.adjust, Hangups: hangups}
}

func (c *runCommand) adjust(cfg *config.Config) error {
	if c.Dataset != "" {
		if err := keepOnly(cfg, c.Dataset); err != nil {
			return err
		}
	}
	if err := c.override(cfg); err != nil {
		return usagef("%v", err)
	}
	return nil
}

func (c *runCommand) config() (*config.Config, error) {
	preset := cmp.Or(c.Preset, "yolo")
	switch {
	case (c.Config == "") == (c.Source == ""):
		return nil, usagef("run takes either a config file or --source")
	case c.Private && c.Dataset == "":
		return nil, usagef("--private goes with --dataset")
	case c.Config != "" && c.Preset != "":
		return nil, usagef("--preset goes with --source; in a config, set the stream's pipeline")
	case c.Config != "":
		return loadConfig(c.Config)
	case !slices.Contains(stages.Presets(), preset):
		return nil, usagef("unknown preset; %s", typo.Suggest(preset, stages.Presets()))
	}
	stream, err := config.SingleStream(c.Source, preset)
	if err != nil {
		return nil, usagef("--source: %v", err)
	}
	cfg := config.Defaults()
	cfg.Streams = []settings.Stream{stream}
	return cfg, nil
}

func (c *runCommand) override(cfg *config.Config) (err error) {
	if c.Device != "" {
		cfg.Device, err = config.ParseDevice(c.Device)
	}
	cfg.NATS.Listen = cmp.Or(c.NATSListen, cfg.NATS.Listen)
	cfg.HTTP.Listen = cmp.Or(c.HTTPListen, cfg.HTTP.Listen)
	_, natsErr := cfg.NATS.Check()
	_, httpErr := cfg.HTTP.Check()
	return cmp.Or(err, natsErr, httpErr)
}

func loadConfig(path string) (*config.Config, error) {
	if where, err := location.Parse(path); err != nil || where.Kind != location.File {
		return nil, usagef("expected the path of a config file; a URL goes after --source")
	}
	cfg, err := config.Load(path)
	if err != nil {
		return nil, usageError{err}
	}
	return cfg, nil
}

func openCPU() (plan.Executor, error) {
	executor, err := cpu.New(os.Getenv("STREAMD_CPU"))
	if err != nil {
		return nil, usagef("STREAMD_CPU: %v", err)
	}
	return executor, nil
}

func withExecutor(ctx context.Context, cfg *config.Config, work func(plan.Executor) error) error {
	executor, err := openCPU()
	if err != nil {
		return err
	}
	forget, err := cfg.KeepPiped() // opening a GPU starts another program in this one's place
	if err != nil {
		return err
	}
	executor, err = device.Open(cfg.Device, executor)
	forget()
	if err != nil {
		return err
	}
	err = work(executor)
	if _, is := errors.AsType[onnx.LoadError](err); is {
		err = usageError{err}
	}
	device.AwaitReaders(ctx, executor)
	if closeErr := executor.Close(); closeErr != nil {
		slog.Warn("closing the device", "cause", closeErr)
	}
	return err
}
