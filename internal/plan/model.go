package plan

import (
	"time"

	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/tensor"
)

// Model says where a model is, and how to use it.
type Model struct {
	// Subject is where its workers listen. A model that runs in the daemon has none.
	Subject  string
	Timeout  time.Duration
	InFlight int

	// These are of a model that runs in the daemon.
	File     *onnxfile.Model
	Provider string
	Threads  int    // 0 leaves it to the daemon
	Place    string // in the config
	Trial    *Trial // if only a run can show that it fits its pipeline
}

// Trial is a row of input, and the test of the shapes that a model gives for it.
type Trial struct {
	Image Image
	Check func(outputs map[string]tensor.Tensor) error
}
