// Package sink sends messages out, to NATS or to files, and lends the buffers that they are built in.
// It is not for other programs to import.
package sink

import (
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

// Route is where messages go: a subject without its prefix, and a folder within an export.
type Route struct{ Subject, Folder string }

// Message is a body and what it says of itself.
type Message struct {
	tensor.Metadata
	Body  wire.Body
	JSON  bool   // the body is that, not safetensors
	Lease uint64 // of its stream, in a cluster
}
