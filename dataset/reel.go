package dataset

import (
	"slices"
	"sort"
	"time"

	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/internal/framerate"
)

// A step between frames is a seam if it is longer than leastSeam, and seamSteps times the usual one.
const leastSeam, seamSteps = 10 * time.Second, 10

// reel is the row of frames that an entry's samples are cut from.
type reel struct {
	first  int             // the frame at which the entry starts
	played []time.Duration // from that frame to the entry's end
	rate   *float64
	kept   []int // of single frames at a rate, which are never repeated
	length int
}

func newReel(s *Sampling, entry *catalog.Entry, played []time.Duration) reel {
	from := func(t time.Duration) int {
		return sort.Search(len(played), func(i int) bool { return framerate.Latest(played[i]) >= t })
	}
	if entry.End > 0 {
		played = played[:from(entry.End)]
	}
	r := reel{first: from(entry.Start), rate: s.FPS}
	r.played = played[r.first:]
	switch last := len(r.played) - 1; {
	case r.rate == nil || last < 1:
		r.length = len(r.played)
	case s.Clip == nil:
		for i := range r.played {
			if i == 0 || r.interval(i) > r.interval(i-1) {
				r.kept = append(r.kept, i)
			}
		}
		r.length = len(r.kept)
	default:
		r.played = closeSeams(r.played)
		shown := r.played[last] - r.played[last-1] // for how long the last frame is
		if entry.End > 0 {
			shown = min(shown, entry.End-played[len(played)-1])
		}
		r.length = max(r.interval(last)+1, framerate.Interval(r.played[last]+shown-r.played[0], *r.rate))
	}
	return r
}

// closeSeams takes out the jumps of a joined recording's clock, which clips at a rate would fill with one frozen frame.
func closeSeams(played []time.Duration) []time.Duration {
	steps := make([]time.Duration, len(played)-1)
	for i := range steps {
		steps[i] = played[i+1] - played[i]
	}
	if slices.Max(steps) <= leastSeam {
		return played
	}
	usual, closed := slices.Sorted(slices.Values(steps))[len(steps)/2], slices.Clone(played)
	for i, step := range steps {
		if step > max(leastSeam, seamSteps*usual) {
			step = usual
		}
		closed[i+1] = closed[i] + step
	}
	return closed
}

func (r *reel) interval(i int) int { return framerate.Interval(r.played[i]-r.played[0], *r.rate) }

// frame returns the index of the frame at a place. At a rate, that is the first of its interval, or else the one still shown.
func (r *reel) frame(place int) int {
	switch {
	case r.kept != nil:
		return r.first + r.kept[place]
	case r.rate == nil:
		return r.first + place
	}
	i := sort.Search(len(r.played), func(i int) bool { return r.interval(i) >= place })
	if i == len(r.played) || r.interval(i) > place {
		i--
	}
	return r.first + i
}
