package daemon

import (
	"time"

	"github.com/streamd-io/streamd/internal/shm"
)

const sweepInterval = 250 * time.Millisecond

// sweepReplies removes the shared memory of detectors that a signal has ended, until stop is called.
func (d *daemon) sweepReplies(folder string) (stop func()) {
	sweep := func() {
		if d.settings.Load().UsesWorkers() {
			_, _ = shm.RemoveAbandoned(folder, shm.ReplySuffix) // an output that needs the folder tells what is wrong
		}
	}
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(sweepInterval):
				sweep()
			}
		}
	}()
	return func() {
		close(stopped)
		sweep()
	}
}
