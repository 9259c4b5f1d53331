package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/streamd-io/streamd/daemon/check"
	"github.com/streamd-io/streamd/model/onnx"
	"github.com/streamd-io/streamd/tensor"
)

type checkCommand struct {
	input
	Frame string `placeholder:"WxH" help:"The sources' frame size. A stage that it does not fit is then a mistake."`
}

// format stands in for the sources, which check does not open.
func (c *checkCommand) format() (tensor.Format, error) {
	format := tensor.Format{Model: tensor.YUV, Depth: 8}
	size := cmp.Or(c.Frame, "1920x1080")
	_, err := fmt.Sscanf(strings.ToLower(size)+"\n", "%dx%d\n", &format.Width, &format.Height)
	if err != nil || min(format.Width, format.Height) < 1 || max(format.Width, format.Height) > tensor.MaxSide {
		return format, usagef("--frame must be like 1920x1080, with sides up to %d", tensor.MaxSide)
	}
	return format, nil
}

func (c *checkCommand) Run() error {
	format, err := c.format()
	if err != nil {
		return err
	}
	cfg, err := c.load("check")
	if err != nil {
		return err
	}
	release, err := new(onnx.Runtime).Load(cfg.Models())
	if err != nil {
		return usageError{err}
	}
	release()
	listings, err := listDatasets(cfg)
	if err != nil {
		return err
	}
	report, misfits := check.Report(cfg, listings, format)
	if misfits != nil && c.Frame != "" {
		return usageError{misfits}
	}
	out := os.Stdout
	if c.chosen != nil {
		c.printChosen()
		out = os.Stderr
	}
	_, err = fmt.Fprintf(out, "The config is valid. Shapes are for a %dx%d frame.\n%s",
		format.Width, format.Height, report)
	return err
}
