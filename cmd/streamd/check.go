package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

type checkCommand struct {
	Config string `arg:"" help:"The config file."`
	Frame  string `placeholder:"WxH" help:"The sources' frame size. A stage that it does not fit is then a mistake."`
}

// format stands in for the sources, which check does not open.
func (c *checkCommand) format() (tensor.Format, error) {
	format := tensor.Format{Model: tensor.YUV, Depth: 8}
	size := cmp.Or(c.Frame, "1920x1080")
	_, err := fmt.Sscanf(strings.ToLower(size)+"\n", "%dx%d\n", &format.Width, &format.Height)
	if err != nil || min(format.Width, format.Height) < 1 || max(format.Width, format.Height) > tensor.MaxSide {
		return format, usagef("--frame must be like 1920x1080, with sides up to %d, not %q", tensor.MaxSide, size)
	}
	return format, nil
}

func (c *checkCommand) Run() error {
	format, err := c.format()
	if err != nil {
		return err
	}
	cfg, err := loadConfig(c.Config)
	if err != nil {
		return err
	}
	var report strings.Builder
	var refusals []error
	refused := map[string]bool{} // streams share pipelines
	plans := map[settings.Output]func() (string, error){}
	for _, stream := range cfg.Streams {
		for _, output := range stream.Outputs {
			subject := cfg.NATS.Prefix + "." + stream.Route(output).Subject
			fmt.Fprintf(&report, "\n%s: %s -> %s\n", stream.Topic(output), stream.Location, subject)
			alike := settings.Output{Pipeline: output.Pipeline, Batch: output.Batch}
			alike.Fuse = output.Fuse
			if plans[alike] == nil {
				plans[alike] = sync.OnceValues(func() (string, error) { return describePlan(alike, format) })
			}
			lines, err := plans[alike]()
			report.WriteString(lines)
			if err != nil && c.Frame != "" && !refused[err.Error()] {
				refused[err.Error()] = true
				refusals = append(refusals, err)
			}
		}
		if err := findFiles(stream.Location); err != nil {
			fmt.Fprintf(&report, "  warning: %v\n", err)
		}
	}
	listings, err := listDatasets(cfg)
	if err != nil {
		return err
	}
	for _, listing := range listings {
		lines, err := describeDataset(listing, cfg.NATS.Prefix, format)
		report.WriteString(lines)
		if err != nil && c.Frame != "" {
			refusals = append(refusals, err)
		}
	}
	if refusals != nil {
		return usageError{errors.Join(refusals...)}
	}
	_, err = fmt.Printf("The config is valid. Shapes are for a %dx%d frame.\n%s", format.Width, format.Height, &report)
	return err
}

// findFiles says why a source that is a file or a sequence of pictures is not there.
func findFiles(source location.Location) error {
	if source.IsSequence() {
		_, err := source.Pictures()
		return err
	}
	if _, err := os.Stat(source.Path); source.Kind == location.File && errors.Is(err, fs.ErrNotExist) {
		return errors.New("there is no such file")
	}
	return nil
}

func describeDataset(l dataset.Listing, prefix string, format tensor.Format) (string, error) {
	videos, classes := len(l.Catalog.Entries), len(l.Catalog.Classes)
	title := fmt.Sprintf("\n%s: videos: %d, classes: %d -> %s.datasets.%[1]s\n", l.Name, videos, classes, prefix)
	output := settings.Output{Pipeline: l.Pipeline}
	output.Fuse = l.Fuse
	lines, err := describePlan(output, format)
	if err == nil {
		bound, _ := l.Pipeline.Bind(stages.Binding{Format: format})
		lines += "  batch: " + dataset.Describe(l.Config, bound) + "\n"
	}
	return title + lines, err
}

func describePlan(output settings.Output, format tensor.Format) (lines string, err error) {
	bound, err := output.Pipeline.Bind(stages.Binding{Format: format, Fuse: output.Fuse})
	if err == nil && output.Batch != nil {
		err = output.Batch.Holds(len(bound.Rows))
	}
	if err != nil {
		return fmt.Sprintf("  warning: %v\n", err), err
	}
	return "  " + strings.Join(output.Describe(bound), "\n  ") + "\n", nil
}
