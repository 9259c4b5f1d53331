package stages

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
)

// fault is why a reply is not of a format: what the format expects beyond its shapes, and what was found instead.
type fault struct{ expected, found string }

const probableScores = "scores from 0 to 1"

func scoreFault(score float32) fault {
	return fault{probableScores, fmt.Sprintf("a score of %.4g", score)}
}

// isImprobable leaves room for a quantised model's rounding. NaN and infinity only drop their candidates.
func isImprobable(score float32) bool { return plan.IsFinite(score) && (score < -0.02 || score > 1.02) }

// judge returns what is wrong with the values, or nil. Unless it is thorough, a sound reply costs it few of them.
func (c *candidates) judge(signs []sign, thorough bool) *fault {
	if len(c.Boxes.Data) == 0 || len(c.Scores.Data) == 0 {
		return nil
	}
	for row := 0; row < c.Rows && c.probabilities; row++ {
		if score, found := c.improbableScore(row, thorough); found && !c.hasSignedScores() {
			return new(scoreFault(score))
		}
	}
	for _, s := range signs {
		if c.bears(s, thorough) {
			return &s.fault
		}
	}
	return nil
}

// hasSignedScores reports whether the scores are logits, or have -1 for a candidate that is not to count.
// Other formats put their further values last, so they never make the first class's score negative.
// With objectness such scores mean nothing, since two negative ones would give a high product.
func (c *candidates) hasSignedScores() bool {
	if c.Objectness || c.Count <= c.ScoreCount { // its axes may be the other way round
		return false
	}
	for at := range c.Rows * c.Count {
		if score := c.Scores.At(at/c.Count, at%c.Count, 0); score < 0 && isImprobable(score) {
			return true
		}
	}
	return false
}

// isBlank reports whether a candidate only fills the reply up.
func (c *candidates) isBlank(row, i int) bool { return c.Boxes.At(row, i, 2) == 0 }

func (c *candidates) firstScore() int {
	if c.Objectness {
		return -1
	}
	return 0
}

func (c *candidates) improbableScore(row int, thorough bool) (float32, bool) {
	stretch := c.Count/8 + 1
	if thorough {
		stretch = 1
	}
	for start := 0; start < c.Count; start += stretch {
		i := start
		for i < min(start+stretch, c.Count)-1 && c.isBlank(row, i) {
			i++
		}
		for class := c.firstScore(); class < c.ScoreCount; class++ {
			if score := c.Scores.At(row, i, class); isImprobable(score) {
				return score, true
			}
		}
	}
	// What follows the scores in another format comes last, and an angle is often in their range.
	for i := 0; i < c.Count; i += c.Count/128 + 1 {
		if score := c.Scores.At(row, i, c.ScoreCount-1); isImprobable(score) {
			return score, true
		}
	}
	return 0, false
}

// A sign marks the candidates that belong to another format, one by one or all at once.
type sign struct {
	fault
	marks    func(c *candidates, row, i int) bool
	marksAll func(*candidates) bool
}

// bears reports whether a sign marks the last candidate, and all that score. The first is what keeps it cheap.
// If none scores, nothing wrong can be published, and only a thorough look minds.
func (c *candidates) bears(s sign, thorough bool) bool {
	if s.marksAll != nil {
		return s.marksAll(c)
	}
	last := c.Rows*c.Count - 1
	for last >= 0 && c.isBlank(last/c.Count, last%c.Count) {
		last--
	}
	if last < 0 || !s.marks(c, last/c.Count, last%c.Count) {
		return false
	}
	least := slices.Min(c.Thresholds)
	someScore := func(marked bool) bool {
		for at := range last + 1 {
			row, i := at/c.Count, at%c.Count
			if !c.isBlank(row, i) && s.marks(c, row, i) == marked && c.scoresOver(row, i, least) {
				return true
			}
		}
		return false
	}
	return !someScore(false) && (thorough || someScore(true))
}

func (c *candidates) scoresOver(row, i int, threshold float32) bool {
	for class := c.firstScore(); class < c.ScoreCount; class++ {
		if c.logits || c.Scores.At(row, i, class) > threshold {
			return true
		}
	}
	return false
}
