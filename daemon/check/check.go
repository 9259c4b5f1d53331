// Package check describes what a config would do, without opening a source. It is not for other programs.
package check

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// Report gives the plan of each stream and dataset for frames of a format. A stage that does not fit such a frame is a
// warning in the text, and a line of the error.
func Report(cfg *config.Config, listings []dataset.Listing, format tensor.Format) (string, error) {
	var report strings.Builder
	var refusals []error
	refused := map[string]bool{} // streams share pipelines
	plans := map[settings.Output]func() (string, error){}
	for _, stream := range cfg.Streams {
		for _, output := range stream.Outputs {
			subject := cfg.NATS.Prefix + "." + stream.Route(output).Subject
			fmt.Fprintf(&report, "\n%s: %s -> %s\n", stream.Topic(output), stream.Location, subject)
			alike := settings.Output{Pipeline: output.Pipeline, Batch: output.Batch}
			alike.Fuse, alike.Clip = output.Fuse, output.Clip
			if plans[alike] == nil {
				plans[alike] = sync.OnceValues(func() (string, error) { return describePlan(alike, format) })
			}
			lines, err := plans[alike]()
			report.WriteString(lines + describeTransport(output.Travels(), sink.Auto, cfg.Device))
			if err != nil && !refused[err.Error()] {
				refused[err.Error()] = true
				refusals = append(refusals, err)
			}
		}
		if err := findFiles(stream.Location); err != nil {
			fmt.Fprintf(&report, "  warning: %v\n", err)
		}
	}
	for _, listing := range listings {
		lines, err := describeDataset(listing, cfg.NATS.Prefix, format)
		lines += describeTransport(listing.Transport, dataset.DefaultSettings().Transport, cfg.Device)
		report.WriteString(lines + describeVideos(listing))
		refusals = append(refusals, err)
	}
	for _, place := range cfg.Unmatched {
		fmt.Fprintf(&report, "\nwarning: %s: this pattern of include matches no file yet\n", place)
	}
	if len(cfg.Streams)+len(cfg.Datasets) == 0 {
		report.WriteString("\nThere are no streams, so run would wait for some.\n")
	}
	return report.String(), errors.Join(refusals...)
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
	lines, err := describeOutputs(l.Config, format)
	return title + lines, err
}

func describePlan(output settings.Output, format tensor.Format) (lines string, err error) {
	bound, err := output.Pipeline.Bind(stages.Binding{Format: format, Fuse: output.Fuse})
	if err == nil {
		err = output.Holds(bound)
	}
	if err != nil {
		return fmt.Sprintf("  warning: %v\n", err), err
	}
	return "  " + strings.Join(output.Describe(bound), "\n  ") + "\n", nil
}
