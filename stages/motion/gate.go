package motion

import (
	"image"
	"math"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/framerate"
	"github.com/streamd-io/streamd/tensor"
)

// Gate judges one output's frames. It goes by time played alone, so the same video passes the same frames.
type Gate struct {
	Settings

	format    tensor.Format
	reference []uint16 // the last frame that passed
	ignored   []bool
	enough    int // changed cells
	clocks    clocks

	isStill    bool // the last frame that was judged
	hasSkipped bool // some since then

	changed, passed, heldUntil time.Duration
	judged, longestStep        time.Duration // the last frame's time, and the most between two
}

// Passes reports whether a frame differs from the last that passed, or is due for another reason.
func (g *Gate) Passes(s *Sketch, played time.Duration) bool {
	g.longestStep = max(g.longestStep, played-g.judged)
	followsSleep := g.hasSkipped
	g.judged, g.isStill, g.hasSkipped = played, false, false
	if s.format != g.format {
		g.layOut(s)
		g.changed = played
		return g.pass(s, played)
	}
	threshold := int(g.Threshold * perLevel)
	switch {
	case !g.IgnoreClocks:
	case followsSleep:
		g.clocks.glance(s.cells, threshold/2, played)
	default:
		g.clocks.watch(s.cells, threshold/2, played)
	}
	if g.hasChanged(s, threshold) {
		g.changed = played
		if g.Hold != nil {
			g.heldUntil = played + *g.Hold
		}
		return g.pass(s, played)
	}
	g.isStill = true
	now := framerate.Latest(played)
	return (now < g.heldUntil || now-g.passed >= g.Heartbeat) && g.pass(s, played)
}

// IsStill reports whether the last frame showed no change, even if it passed for another reason.
func (g *Gate) IsStill() bool { return g.isStill }

// Open makes the next frame pass, as when the last has not arrived.
func (g *Gate) Open() { g.passed = math.MinInt64 / 2 }

func (g *Gate) pass(s *Sketch, played time.Duration) bool {
	g.reference = append(g.reference[:0], s.cells...)
	g.passed = played
	return true
}

func (g *Gate) layOut(s *Sketch) {
	g.format, g.clocks = s.format, newClocks(s)
	g.ignored = make([]bool, len(s.cells))
	watched := 0
	for cell := range s.cells {
		bounds := s.bounds(cell)
		g.ignored[cell] = slices.ContainsFunc(g.Ignore, func(b Box) bool {
			return bounds.Overlaps(image.Rect(b.X, b.Y, b.X+b.Width, b.Y+b.Height))
		})
		if !g.ignored[cell] {
			watched++
		}
	}
	g.enough = max(int(math.Ceil(g.Area*float64(watched))), 1)
}

func (g *Gate) hasChanged(s *Sketch, threshold int) bool {
	changed := 0
	for cell := range differing(s.cells, g.reference, threshold) {
		if !g.ignored[cell] && !g.clocks.covers(cell) {
			changed++
			if changed == g.enough {
				return true
			}
		}
	}
	return false
}
