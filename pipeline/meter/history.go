package meter

import (
	"math"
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
	lostByOutput    []int64
	fps, droppedFPS float64
}

// Add takes the outputs' flows and the stream's rate, if the next step is due.
func (h *History) Add(now time.Time, flows []Flow, fps float64) {
	if len(*h) > 0 && now.Sub((*h)[len(*h)-1].at) <= historyStep-stepSlack {
		return
	}
	sum := totals{at: now, fps: fps}
	for i, flow := range flows {
		sum.published += int64(flow.Count)
		sum.lost += flow.Lost
		sum.lostByOutput = append(sum.lostByOutput, flow.Lost)
		sum.droppedFPS = max(sum.droppedFPS, h.lossRate(now, i, flow))
	}
	*h = append((*h)[max(len(*h)-historySteps, 0):], sum)
}

// lossRate looks back over at least one of the output's intervals, so that a low rate does not come and go.
func (h History) lossRate(now time.Time, output int, flow Flow) float64 {
	if len(h) == 0 {
		return 0
	}
	steps := max(recentSteps, int(math.Ceil(float64(flow.Due)/float64(historyStep))))
	then := h[max(len(h)-steps, 0)]
	return float64(flow.Lost-then.lostByOutput[output]) / max(now.Sub(then.at), flow.Due).Seconds()
}

// Counts returns the frames and the rates of each step.
func (h History) Counts() status.History {
	counts := status.NewHistory()
	counts.Step = historyStep.Milliseconds()
	for i := 1; i < len(h); i++ {
		counts.Published = append(counts.Published, h[i].published-h[i-1].published)
		counts.Dropped = append(counts.Dropped, h[i].lost-h[i-1].lost)
		counts.FPS = append(counts.FPS, status.Rounded(h[i].fps))
		counts.DroppedFPS = append(counts.DroppedFPS, status.Rounded(h[i].droppedFPS))
	}
	return counts
}

// DroppedFPS returns the recent losses a second, of the output that has most.
func (h History) DroppedFPS() float64 {
	if len(h) == 0 {
		return 0
	}
	return status.Rounded(h[len(h)-1].droppedFPS)
}
