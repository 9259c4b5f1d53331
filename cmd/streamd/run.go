package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/daemon"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/device"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/model/onnx"
)

type runCommand struct {
	input
	Device     string `placeholder:"DEVICE" help:"Overrides device: auto, cpu, cuda or cuda:N."`
	NATSListen string `name:"nats-listen" placeholder:"HOST:PORT" help:"Overrides nats.listen."`
	HTTPListen string `name:"http-listen" placeholder:"HOST:PORT" help:"Overrides http.listen."`
	Dataset    string `placeholder:"NAME" help:"Serves only this dataset of the config, and no stream."`
	Private    bool   `help:"With --dataset, for a program that starts its own daemon."`
}

func (*runCommand) Help() string {
	return "Give it a config file, or --source and perhaps --model. " +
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
	if c.Private && c.Dataset == "" {
		return usagef("--private goes with --dataset")
	}
	file := c.follow()
	cfg, err := c.load("run")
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
		var started daemon.Started
		if c.chosen != nil {
			if err := c.prepareFirstRun(ctx, cfg); err != nil {
				return err
			}
			c.printChosen()
			if log.Format == "text" { // the log has the addresses too
				started = c.welcome
			}
		}
		return daemon.Run(ctx, cfg, file, executor, datasets, started)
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
	executor, err = device.Open(ctx, cfg.Device, executor)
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
