package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/streamd-io/streamd/internal/config"
	"github.com/streamd-io/streamd/internal/daemon"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/tensor"
)

type checkCommand struct {
	Config string `arg:"" help:"The config file."`
}

// example stands in for the sources, which check does not open.
var example = tensor.Format{Width: 1920, Height: 1080, Model: tensor.YUV, Depth: 8}

func (c *checkCommand) Run() error {
	cfg, err := loadConfig(c.Config)
	if err != nil {
		return err
	}
	fmt.Printf("The config is valid. Shapes are for a %dx%d frame.\n", example.Width, example.Height)
	for _, stream := range cfg.Streams {
		fmt.Printf("\n%s: %s -> %s.frames.%s\n", stream.Name, stream.Location, cfg.NATS.Prefix, stream.Name)
		printPlan(stream, cfg.NATS.URL == "")
	}
	return nil
}

func printPlan(stream config.Stream, embedded bool) {
	bound, err := stream.Pipeline.Bind(example, stream.Fuse)
	if err != nil {
		fmt.Printf("  warning: %v\n", err)
		return
	}
	for i, pass := range bound.Passes {
		fmt.Printf("  pass %d: %s -> %s\n", i+1, strings.Join(pass.Stages, " + "), pass.Out)
	}
	if size := bound.Output().Bytes(); embedded && size >= daemon.EmbeddedMaxPayload {
		fmt.Printf("  warning: %d bytes are too many for the embedded server's max_payload of %d\n", size, daemon.EmbeddedMaxPayload)
	}
	if stream.Location.Kind == location.File {
		if _, err := os.Stat(stream.Location.Path); errors.Is(err, fs.ErrNotExist) {
			fmt.Println("  warning: there is no such file")
		}
	}
}
