//go:build cuda

package device

import (
	"github.com/streamd-io/streamd/cuda"
	"github.com/streamd-io/streamd/internal/plan"
)

func openGPU(ordinal int) (plan.Executor, error) { return cuda.Open(ordinal) }
