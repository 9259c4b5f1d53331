package meter

import (
	"time"

	"github.com/streamd-io/streamd/internal/status"
)

const (
	historyStep  = 2 * time.Second
	historySteps = 90
	recentSteps  = 3
	// stepSlack lets a tick that comes a little early count.
	stepSlack = historyStep / 8
)

// History is the last few minutes of a stream, for the page's graphs.
type History []totals

// totals are those of all of a stream's outputs at one time.
type totals struct {
	at              time.Time
	published, lost int64
	age             time.Duration
}

// Add takes the outputs' flows, if the next step is due.
func (h *History) Add(now time.Time, flows []Flow) {
	if len(*h) > 0 && now.Sub((*h)[len(*h)-1].at) <= historyStep-stepSlack {
		return
	}
	sum := totals{at: now}
	for _, flow := range flows {
		sum.published += int64(flow.Count)
		sum.lost += flow.Lost
		sum.age += flow.Age
	}
	*h = append((*h)[max(len(*h)-historySteps, 0):], sum)
}

// Counts returns the frames of each step.
func (h History) Counts() status.History {
	counts := status.History{Step: historyStep.Milliseconds(), Published: []int64{}, Dropped: []int64{}}
	for i := 1; i < len(h); i++ {
		counts.Published = append(counts.Published, h[i].published-h[i-1].published)
		counts.Dropped = append(counts.Dropped, h[i].lost-h[i-1].lost)
	}
	return counts
}

// Recent returns the rate and the mean age in milliseconds.
func (h History) Recent() (fps, age float64) {
	if len(h) < 2 {
		return 0, 0
	}
	first, last := h[max(len(h)-1-recentSteps, 0)], h[len(h)-1]
	frames := float64(last.published - first.published)
	return frames / last.at.Sub(first.at).Seconds(), (last.age - first.age).Seconds() * 1000 / max(frames, 1)
}
