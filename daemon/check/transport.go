package check

import (
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/sink"
)

// describeTransport says nothing of the usual one.
func describeTransport(transport, usual string, device config.Device) string {
	switch {
	case transport == usual:
		return ""
	case transport == sink.ByDevice && device.Kind == config.Auto:
		return "  transport: cuda, or shm on a host with no GPU\n"
	default:
		return "  transport: " + transport + "\n"
	}
}
