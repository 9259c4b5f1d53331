package motion

import (
	"slices"
	"time"
)

// A burnt-in clock lies near the top or the bottom, is small, and changes in lone steps for ever.
const (
	edgeParts    = 6 // of the height, of which it lies in the first or the last
	clockShare   = 0.015
	shortestTick = 600 * time.Millisecond
	longestTick  = 12 * time.Second // that of the tens of seconds, and a little more
	ticksToLearn = 3
)

// clocks finds the cells that such a clock covers.
type clocks struct {
	edge     int      // cells at either end of the frame
	previous []uint16 // the last frame that was looked at
	cells    []ticking
	isFound  bool // few enough of them tick
}

type ticking struct {
	last  time.Duration
	ticks int
}

func newClocks(s *Sketch) clocks {
	edge := s.rows / edgeParts * s.columns
	return clocks{edge: edge, previous: slices.Clone(s.cells), cells: make([]ticking, len(s.cells))}
}

func (c *clocks) covers(cell int) bool { return c.isFound && c.cells[cell].ticks >= ticksToLearn }

func (c *clocks) watch(levels []uint16, threshold int, played time.Duration) {
	covered := 0
	for _, start := range [...]int{0, len(levels) - c.edge} {
		previous, cells := c.previous[start:][:c.edge], c.cells[start:][:c.edge]
		for i, level := range levels[start:][:c.edge] {
			if hasChanged := differ(level, previous[i], threshold); hasChanged || cells[i].ticks > 0 {
				cells[i].note(hasChanged, played)
				if cells[i].ticks >= ticksToLearn {
					covered++
				}
			}
			previous[i] = level
		}
	}
	c.isFound = float64(covered) <= clockShare*float64(len(levels))
}

// glance is watch for a keyframe of a sleep. That does not tell when a cell has changed nor how often, so nothing is
// learnt. A cell may look the same at every keyframe, so all stay a clock's while any of them changes.
func (c *clocks) glance(levels []uint16, threshold int, played time.Duration) {
	isRunning := false
	for cell, level := range levels {
		isRunning = isRunning || c.cells[cell].ticks >= ticksToLearn && differ(level, c.previous[cell], threshold)
	}
	copy(c.previous, levels)
	for i := range c.cells {
		if t := &c.cells[i]; isRunning && t.ticks >= ticksToLearn {
			t.last = max(t.last, played-shortestTick)
		} else {
			t.note(false, played)
		}
	}
}

func (t *ticking) note(hasChanged bool, played time.Duration) {
	switch since := played - t.last; {
	case hasChanged && since < shortestTick: // something moves there
		*t = ticking{last: played}
	case hasChanged:
		*t = ticking{played, t.ticks + 1}
	case since > longestTick:
		t.ticks = 0
	}
}
