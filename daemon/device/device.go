// Package device opens the executor that the config asks for. It is not for other programs.
package device

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/plan"
)

// Open returns the GPU's executor or cpu. In a binary built without CUDA, opening a GPU replaces the
// process with the sibling binary, so call it before anything is started.
func Open(ctx context.Context, want config.Device, cpu plan.Executor) (plan.Executor, error) {
	if want.Kind == config.CPU {
		return cpu, nil
	}
	gpu, err := findGPU(ctx, want.GPU)
	switch {
	case err == nil:
		slog.Info("running on the GPU", "device", gpu.Name())
		return gpu, nil
	case errors.Is(err, context.Canceled): // the caller is about to stop, for which any executor will do
		return cpu, nil
	case want.Kind == config.Auto:
		slog.Info("running on the CPU", "device", cpu.Name(), "because", err)
		return cpu, nil
	default:
		return nil, fmt.Errorf("cannot use device cuda:%d: %w; set device to cpu or auto", want.GPU, err)
	}
}

// AwaitReaders gives other processes a while to finish with their tensors on the GPU, which end with this one.
func AwaitReaders(ctx context.Context, executor plan.Executor) {
	if memory, has := executor.(plan.DeviceMemory); has {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		memory.AwaitReaders(ctx)
	}
}

func findGPU(ctx context.Context, ordinal int) (plan.Executor, error) {
	names, err := GPUs()
	if err != nil {
		return nil, err
	}
	if ordinal >= len(names) {
		return nil, fmt.Errorf("the last GPU is cuda:%d", len(names)-1)
	}
	return openGPU(ctx, ordinal)
}
