// Command streamd turns cameras and video files into model-ready tensors on NATS.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	_ "github.com/streamd-io/streamd/cmd/streamd/crash" // gives a crash an exit code of its own
	"github.com/streamd-io/streamd/cmd/streamd/slack"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/stages"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

type commandLine struct {
	Log logFlags `embed:"" prefix:"log-"`

	Run     runCommand     `cmd:"" help:"Publish the tensors of a config's streams or one source, and serve datasets."`
	Export  exportCommand  `cmd:"" help:"Write what run would publish, or a dataset's epoch, to files, losing nothing."`
	Check   checkCommand   `cmd:"" help:"Report every mistake in a config, or show the plan of each stream and dataset."`
	Probe   probeCommand   `cmd:"" help:"Describe a camera's or a file's video, or say why it cannot be read."`
	Tap     tapCommand     `cmd:"" help:"Watch what is published, or save the picture that a model sees."`
	Health  healthCommand  `cmd:"" help:"Exit with 0 if a daemon on this host answers, as a container's health check."`
	Stages  stagesCommand  `cmd:"" help:"Show each stage's parameters and meaning, and the presets."`
	Schema  schemaCommand  `cmd:"" help:"Print the config's JSON Schema, for editors."`
	Version versionCommand `cmd:"" help:"Show versions and devices."`
}

// usageError is a mistake in the command line or the config. Its text is ready to print.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf("streamd: "+format, args...)}
}

func main() {
	hideArguments()
	slack.CalmMonitor()
	err := execute(os.Args[1:])
	var usage usageError
	switch {
	case err == nil:
		return
	case errors.As(err, &usage):
		fmt.Fprintln(os.Stderr, secret.Hide(usage.Error()))
		os.Exit(exitUsage)
	case !errors.Is(err, status.ErrLogged):
		slog.Error("cannot run", "cause", err)
	}
	os.Exit(exitFailure)
}

func execute(args []string) error {
	var line commandLine
	parser := kong.Must(&line, kong.Name("streamd"), kong.Vars{"presets": strings.Join(stages.Presets(), ", ")},
		kong.Description("Turns cameras and video files into model-ready tensors on NATS."))
	command, err := parser.Parse(args)
	if err != nil {
		return usagef("%s (see streamd --help)", explainUsage(err, parser))
	}
	line.Log.writeTo(os.Stderr)
	ctx := untilSignal()
	if command.Selected().Name == "run" {
		context.AfterFunc(ctx, endStuckDaemon)
	} else {
		context.AfterFunc(ctx, endStuckCommand)
	}
	command.BindTo(ctx, (*context.Context)(nil))
	return command.Run(line.Log)
}
