package config

import (
	"fmt"
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
)

// Describe returns a line for each pass of one of the output's plans, and for what follows them.
func (o *Output) Describe(bound *plan.Plan) (lines []string) {
	for i, step := range bound.Steps {
		lines = append(lines, fmt.Sprintf("pass %d: %s -> %s", i+1, strings.Join(step[0].Stages, " + "), step))
		if step[0].Measured() >= 0 {
			lines[i] += ", after a first reading for the mean"
		}
	}
	for _, advice := range bound.Advice {
		lines = append(lines, "warning: "+advice)
	}
	if batch := o.Batch; batch != nil {
		lines = append(lines, fmt.Sprintf("batch %s: up to %s, within %s", batch.Name, bound.Output().Describe(batch.Size), batch.Wait))
	}
	if detect := o.Pipeline.Detect; detect != nil {
		if lines = append(lines, "detect: "+detect.Subject); detect.NMS != nil {
			lines = append(lines, "nms: "+detect.NMS.Format)
		}
	}
	return lines
}
