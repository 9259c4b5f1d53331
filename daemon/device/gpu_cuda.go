//go:build cuda

package device

import (
	"context"

	"github.com/streamd-io/streamd/cuda"
	"github.com/streamd-io/streamd/internal/plan"
)

func openGPU(_ context.Context, ordinal int) (plan.Executor, error) { return cuda.Open(ordinal) }
