package meter

import (
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// CountZones notes what a frame has shown at its output's lines and areas.
func (*Meter) CountZones([]stages.Zone, []tensor.ZoneEvent) {}
