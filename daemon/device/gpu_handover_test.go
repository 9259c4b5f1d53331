//go:build !cuda

package device

import (
	"context"
	"errors"
	"os"
	"testing"
)

func TestAProgramThatWasToldToStopDoesNotHandOver(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := openGPU(ctx, 0); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("it should look for streamd-cuda, and got %v", err)
	}
	cancel()
	if _, err := openGPU(ctx, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("once told to stop, it got %v", err)
	}
}
