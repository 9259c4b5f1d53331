package pipeline

import (
	"time"

	"github.com/streamd-io/streamd/internal/status"
)

const (
	historyStep  = 2 * time.Second
	historySteps = 90
	recentSteps  = 3
)

// tally is a stream's totals at one time.
type tally struct {
	at                 time.Time
	published, dropped int64
	age                time.Duration
}

// history is the last few minutes of a stream, for the page's graphs.
type history []tally

func (h *history) isDue(now time.Time) bool {
	return len(*h) == 0 || now.Sub((*h)[len(*h)-1].at) > historyStep-watchInterval/2
}

func (h *history) add(t tally) {
	if *h = append(*h, t); len(*h) > historySteps+1 {
		*h = (*h)[1:]
	}
}

func (h history) counts() status.History {
	counts := status.History{Step: historyStep.Milliseconds(), Published: []int64{}, Dropped: []int64{}}
	for i := 1; i < len(h); i++ {
		counts.Published = append(counts.Published, h[i].published-h[i-1].published)
		counts.Dropped = append(counts.Dropped, h[i].dropped-h[i-1].dropped)
	}
	return counts
}

// recent returns the rate and the mean age in milliseconds.
func (h history) recent() (fps, age float64) {
	if len(h) < 2 {
		return 0, 0
	}
	first, last := h[max(len(h)-1-recentSteps, 0)], h[len(h)-1]
	frames := float64(last.published - first.published)
	return frames / last.at.Sub(first.at).Seconds(), (last.age - first.age).Seconds() * 1000 / max(frames, 1)
}
