package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/streamd-io/streamd/internal/daemon"
	"github.com/streamd-io/streamd/internal/plan"
)

type exportCommand struct {
	Config string `arg:"" help:"The config file."`
	Out    string `required:"" placeholder:"DIR" help:"The folder for the files, which are named DIR/<stream>[/<output>]/<number>.safetensors."`
	Frames *int64 `placeholder:"N" help:"Stop each stream, or each of its outputs, after this many messages."`
}

func (c *exportCommand) Run(ctx context.Context, log logFlags) error {
	var limit uint64
	if c.Frames != nil {
		if *c.Frames < 1 {
			return usagef("--frames must be at least 1")
		}
		limit = uint64(*c.Frames)
	}
	cfg, err := loadConfig(c.Config)
	if err != nil {
		return err
	}
	if cfg.Detects() && cfg.NATS.URL == "" {
		return usagef("export starts no NATS server, so detect needs nats.url to name the one that the detectors use")
	}
	return withExecutor(cfg, func(executor plan.Executor) error {
		terminal := term.IsTerminal(int(os.Stderr.Fd()))
		screen := io.Discard
		if terminal {
			screen = os.Stderr
		}
		bars := mpb.New(mpb.WithOutput(screen), mpb.WithWidth(40), mpb.PopCompletedMode())
		if terminal {
			log.writeTo(bars) // which prints above the bars
			defer log.writeTo(os.Stderr)
		}
		defer bars.Wait()
		return daemon.Export(ctx, cfg, executor, c.Out, limit, func(stream string) daemon.Progress { return newBar(bars, stream) })
	})
}

const barSteps = 1000

type bar struct {
	*mpb.Bar
	messages atomic.Uint64
}

func newBar(bars *mpb.Progress, stream string) *bar {
	b := &bar{}
	b.Bar = bars.AddBar(barSteps,
		mpb.PrependDecorators(decor.Name(stream, decor.WCSyncSpaceR)),
		mpb.AppendDecorators(
			decor.Percentage(decor.WCSyncSpace),
			decor.Any(func(decor.Statistics) string { return fmt.Sprintf("%d frames", b.messages.Load()) }, decor.WCSyncSpace),
			decor.OnAbort(decor.OnComplete(decor.AverageETA(decor.ET_STYLE_GO, decor.WCSyncSpace), "done"), "failed"),
		))
	return b
}

func (b *bar) Update(messages uint64, share float64) {
	b.messages.Store(messages)
	b.SetCurrent(min(int64(share*barSteps), barSteps-1)) // a file's stated length may be short
}

func (b *bar) Finish(succeeded bool) {
	if succeeded {
		b.SetCurrent(barSteps)
	} else {
		b.Abort(false)
	}
}
