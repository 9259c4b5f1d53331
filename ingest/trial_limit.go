package ingest

import (
	"context"
	"runtime"
)

// comparisons has a place for each trial that may run beside a camera that plays. Each decodes its camera a second
// time, and a network that loses packets makes all its cameras try at once.
var comparisons = make(chan struct{}, max(8, runtime.GOMAXPROCS(0)))

// inTurn makes a comparison once there is a place for it.
func inTurn(ctx context.Context, places chan struct{}, compare func() outcome) outcome {
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
		return compare()
	case <-ctx.Done():
		return noBetter
	}
}
