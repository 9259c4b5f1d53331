package config

import (
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/sink"
)

// checkTransport takes the keys of a stream, an output, a batch or a dataset.
func (d Device) checkTransport(keys strict.Node) {
	if d.Kind != CPU {
		return
	}
	if at := keys.At("transport"); at != keys && at.IsScalar() && at.Name() == sink.ByDevice {
		at.Errorf("transport: cuda leaves tensors on a GPU, and device is cpu; set device to auto, or transport to shm")
	}
}
