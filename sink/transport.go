package sink

import (
	"log/slog"

	"github.com/streamd-io/streamd/tensor"
)

const (
	// Auto is the default of the key transport. It is shared memory for a model's workers that can map it, and Inline
	// for everyone else.
	Auto = "auto"
	// Inline puts every tensor in its message.
	Inline = "inline"
)

// NewOptionalPool returns a pool whose buffers lie in shared memory where there is room to spare, and may travel inline
// all the same.
func NewOptionalPool(allocator tensor.Allocator, shared *SharedMemory, log *slog.Logger) *Pool {
	p := NewPool(allocator, shared, log)
	p.optional = true
	return p
}
