package ingest

import (
	"sync"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testnats"
)

// manualClock moves only when a test says so, so that a slow machine sets off no timeout.
type manualClock struct {
	mutex    sync.Mutex
	passed   time.Duration
	alarms   int    // how many have been set; the first is for connecting
	ring     func() // of the alarm that is set now
	ringTime time.Duration
}

func (c *manualClock) now() time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return began.Add(c.passed)
}

func (c *manualClock) afterFunc(wait time.Duration, ring func()) (stop func() bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.alarms++
	c.ring, c.ringTime = ring, c.passed+wait
	return func() bool {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.ring = nil
		return true
	}
}

// pass lets time go by, once the source has connected and is waiting for a packet.
func (c *manualClock) pass(t *testing.T, span time.Duration) {
	t.Helper()
	testnats.Eventually(t, "the source waits for a packet", func() bool {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.alarms < 2 || c.ring == nil {
			return false
		}
		c.passed += span
		if c.passed >= c.ringTime {
			c.ring()
		}
		return true
	})
}
