package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/starter"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/typo"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
)

// input is what a command works on: a config file, or one source.
type input struct {
	Config string `arg:"" optional:"" help:"The config file."`
	Source string `placeholder:"URL" help:"Instead of a config: a video, picture or camera, as the stream \"default\"."`
	Model  string `placeholder:"FILE" help:"An ONNX model to run on --source. Prints the config that it chooses for that."`
	Names  string `placeholder:"coco|FILE" help:"The names of --model's classes: coco, or a file with one name a line."`
	Preset string `placeholder:"NAME" help:"Without --model, the pipeline for --source: ${presets}. The default is yolo."`

	chosen *starter.Start // for Model
}

func (in *input) load(command string) (*config.Config, error) {
	switch {
	case in.Model != "" && in.Config != "":
		return nil, usagef("--model goes with --source, as in `--source clip.mp4 --model yolo11n.onnx`; " +
			"in a config, add `onnx: FILE` to the stream's pipeline")
	case in.Model != "" && in.Source == "":
		return nil, usagef("--model needs --source, which is a video, a picture or a camera's URL")
	case in.Model != "" && in.Preset != "":
		return nil, usagef("--model chooses its own pipeline; leave --preset out")
	case in.Names != "" && in.Model == "":
		return nil, usagef("--names goes with --model; in a config, add names or names_file to nms or classify")
	case (in.Config == "") == (in.Source == ""):
		return nil, usagef("%s takes either a config file or --source", command)
	case in.Config != "" && in.Preset != "":
		return nil, usagef("--preset goes with --source; in a config, set the stream's pipeline")
	case in.Config != "":
		return loadConfig(in.Config)
	case in.Model == "":
		return withPreset(in.Source, cmp.Or(in.Preset, "yolo"))
	}
	var err error
	asked := starter.Request{Source: in.Source, Model: in.Model, Names: in.Names, Program: program()}
	if in.chosen, err = starter.New(asked); err != nil {
		return nil, usagef("%v", err)
	}
	return in.chosen.Config, nil
}

// printChosen leaves the config alone on the standard output, so that `> my.yaml` saves it.
// Call it once the device is open, which may start the program again.
func (in *input) printChosen() {
	if in.chosen != nil {
		fmt.Print(in.chosen.Text)
	}
}

// program returns the name by which the user can start streamd.
func program() string {
	if _, err := exec.LookPath("streamd"); err == nil {
		return "streamd"
	}
	return os.Args[0]
}

func withPreset(source, preset string) (*config.Config, error) {
	if !slices.Contains(stages.Presets(), preset) {
		return nil, usagef("unknown preset; %s", typo.Suggest(preset, stages.Presets()))
	}
	stream, err := config.SingleStream(source, preset)
	if err != nil {
		return nil, usagef("--source: %v", err)
	}
	cfg := config.Defaults()
	cfg.Streams = []settings.Stream{stream}
	return cfg, nil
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
