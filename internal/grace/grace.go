// Package grace gives work that is under way a moment to finish.
package grace

import (
	"context"
	"time"
)

// Sleep waits for a period, or until ctx ends.
func Sleep(ctx context.Context, period time.Duration) {
	select {
	case <-time.After(period):
	case <-ctx.Done():
	}
}

// After returns a context that ends a period after ctx does.
func After(ctx context.Context, period time.Duration) context.Context {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(period, cancel) })
	return later
}
