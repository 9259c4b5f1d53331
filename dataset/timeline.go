package dataset

import (
	"slices"
	"sort"
	"time"

	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/internal/framerate"
)

// A step between frames is a jump if it is longer than leastJump, and jumpSteps times the usual one.
const leastJump, jumpSteps = 10 * time.Second, 10

// timeline is the row of frames that an entry's samples are cut from.
type timeline struct {
	first  int             // the frame at which the entry starts
	played []time.Duration // from that frame to the entry's end
	rate   *float64
	kept   []int // of single frames at a rate, which are never repeated
	length int
}

func newTimeline(s *Sampling, entry *catalog.Entry, played []time.Duration) timeline {
	from := func(start time.Duration) int {
		return sort.Search(len(played), func(i int) bool { return framerate.Latest(played[i]) >= start })
	}
	if entry.End > 0 {
		played = played[:from(entry.End)]
	}
	t := timeline{first: from(entry.Start), rate: s.FPS}
	t.played = played[t.first:]
	switch last := len(t.played) - 1; {
	case t.rate == nil || last < 1:
		t.length = len(t.played)
	case s.Clip == nil:
		for i := range t.played {
			if i == 0 || t.interval(i) > t.interval(i-1) {
				t.kept = append(t.kept, i)
			}
		}
		t.length = len(t.kept)
	default:
		t.played = removeJumps(t.played)
		shown := t.played[last] - t.played[last-1] // for how long the last frame is
		if entry.End > 0 {
			shown = min(shown, entry.End-played[len(played)-1])
		}
		t.length = max(t.interval(last)+1, framerate.Interval(t.played[last]+shown-t.played[0], *t.rate))
	}
	return t
}

// removeJumps takes out those of a joined recording's clock, which clips at a rate would fill with one frozen frame.
func removeJumps(played []time.Duration) []time.Duration {
	steps := make([]time.Duration, len(played)-1)
	for i := range steps {
		steps[i] = played[i+1] - played[i]
	}
	if slices.Max(steps) <= leastJump {
		return played
	}
	usual := slices.Sorted(slices.Values(steps))[len(steps)/2]
	closed := slices.Clone(played)
	for i, step := range steps {
		if step > max(leastJump, jumpSteps*usual) {
			step = usual
		}
		closed[i+1] = closed[i] + step
	}
	return closed
}

func (t *timeline) interval(i int) int { return framerate.Interval(t.played[i]-t.played[0], *t.rate) }

// frame returns the index of the frame at a place. At a rate, it is its interval's first, or the one still shown.
func (t *timeline) frame(place int) int {
	switch {
	case t.kept != nil:
		return t.first + t.kept[place]
	case t.rate == nil:
		return t.first + place
	}
	i := sort.Search(len(t.played), func(i int) bool { return t.interval(i) >= place })
	if i == len(t.played) || t.interval(i) > place {
		i--
	}
	return t.first + i
}
