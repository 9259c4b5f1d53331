package status

import (
	"math"
	"time"
)

// History counts frames in equal steps of time, over all outputs. The last step is the newest whole one.
type History struct {
	Step      int64   `json:"step_ms"`
	Published []int64 `json:"published"`
	Dropped   []int64 `json:"dropped"` // the losses only
	// FPS and DroppedFPS are the stream's at the end of each step.
	FPS        []float64 `json:"fps"`
	DroppedFPS []float64 `json:"dropped_fps"`
}

// NewHistory returns one with no steps, whose lists are not null in JSON.
func NewHistory() History {
	return History{Published: []int64{}, Dropped: []int64{}, FPS: []float64{}, DroppedFPS: []float64{}}
}

// Rounded keeps three digits of a rate, which is all that its measurement is worth, and keeps a report short.
func Rounded(rate float64) float64 {
	if rate <= 0 {
		return 0
	}
	scale := math.Pow(10, max(2-math.Floor(math.Log10(rate)), 0))
	return math.Round(rate*scale) / scale
}

// Timing adds up how long something took.
type Timing struct {
	Count uint64
	Total time.Duration
}

// AgeBounds are the upper ends of the buckets of Ages.
var AgeBounds = [...]time.Duration{
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond,
}

// Ages is a histogram of the time from a frame's arrival to its publication.
type Ages struct {
	Timing
	Within [len(AgeBounds)]uint64
}

// Add counts one age.
func (a *Ages) Add(age time.Duration) {
	a.Count++
	a.Total += age
	for i, bound := range AgeBounds {
		if age <= bound {
			a.Within[i]++
		}
	}
}
