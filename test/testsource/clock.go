package testsource

import (
	"sync"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testnats"
)

// ManualClock moves only when a test says so, so that a slow machine sets off no timeout.
type ManualClock struct {
	mutex    sync.Mutex
	passed   time.Duration
	alarms   int    // how many have been set; the first is for connecting
	ring     func() // of the alarm that is set now
	ringTime time.Duration
}

// Now starts at zero.
func (c *ManualClock) Now() time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return time.Time{}.Add(c.passed)
}

// AfterFunc sets the one alarm.
func (c *ManualClock) AfterFunc(wait time.Duration, ring func()) (stop func() bool) {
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

// Pass lets time go by, once the source has connected and is waiting for a packet.
func (c *ManualClock) Pass(t *testing.T, span time.Duration) {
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
