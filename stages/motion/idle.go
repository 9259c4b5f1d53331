package motion

import (
	"time"

	"github.com/streamd-io/streamd/internal/framerate"
)

// MaySleep reports whether nothing has changed for Idle at a time played, and no Hold lasts.
func (g *Gate) MaySleep(played time.Duration) bool {
	now := framerate.Latest(played)
	return g.Idle != nil && g.isStill && now-g.changed >= *g.Idle && now >= g.heldUntil
}

// SeesChange reports whether a frame differs from the last that passed. It leaves the gate as it is.
func (g *Gate) SeesChange(s *Sketch) bool {
	return s.format != g.format || g.hasChanged(s, int(g.Threshold*perLevel))
}

// Skip says that the gate will not see a frame, which is taken to be still.
func (g *Gate) Skip() { g.hasSkipped = true }
