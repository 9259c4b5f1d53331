package check

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/tensor"
)

// describeOutputs gives the plan of each of a dataset's outputs, and its tensor in a batch.
func describeOutputs(d *dataset.Config, format tensor.Format) (string, error) {
	var report strings.Builder
	var refusals []error
	for i, o := range d.Outputs {
		output := settings.Output{Pipeline: o.Pipeline}
		output.Fuse = d.Fuse
		lines, err := describePlan(output, format)
		if err == nil {
			lines += fmt.Sprintf("  %s: %s\n", cmp.Or(o.Name, "batch"), d.Describe(&d.Outputs[i], format))
		}
		report.WriteString(lines)
		refusals = append(refusals, err)
	}
	return report.String(), errors.Join(refusals...)
}
