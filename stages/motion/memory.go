package motion

import "time"

// Memory is the little that must be stored of a gate. The rest is made again from the frames that it names.
type Memory struct {
	Passed    time.Duration `json:"passed_ns"`
	HeldUntil time.Duration `json:"held_until_ns"`
	// ClocksFrom is the time from which frames tell where a clock is burnt in.
	ClocksFrom time.Duration `json:"clocks_from_ns"`
}

// Memory returns that of a gate which has just judged a frame.
func (g *Gate) Memory() Memory {
	m := Memory{Passed: g.passed, HeldUntil: g.heldUntil, ClocksFrom: g.judged}
	if g.IgnoreClocks {
		// Only a cell's last ticks count, and a frame before them. Each may be seen a step late.
		m.ClocksFrom -= ticksToLearn*longestTick + shortestTick + (ticksToLearn+2)*g.longestStep
	}
	return m
}

// Needs reports whether Replay must see the frame at a time played.
func (m Memory) Needs(played time.Duration) bool {
	return played == m.Passed || played >= m.ClocksFrom
}

// Replay shows a new gate a frame that another has judged. After the last, it goes on as the other would.
func (g *Gate) Replay(s *Sketch, played time.Duration, m Memory) {
	isFirst := s.format != g.format
	if isFirst {
		g.layOut(s)
	} else if g.IgnoreClocks {
		g.clocks.watch(s.cells, int(g.Threshold*perLevel)/2, played)
	}
	if isFirst || played <= m.Passed {
		g.pass(s, played)
	}
	if g.judged >= m.ClocksFrom { // the step from the frame that passed to the others is none of the video's
		g.longestStep = max(g.longestStep, played-g.judged)
	}
	g.judged, g.changed, g.heldUntil = played, m.Passed, m.HeldUntil
}
