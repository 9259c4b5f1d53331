// Package recent says how running totals have changed of late, whether events come every millisecond or every minute.
package recent

import "time"

const (
	// A window has so many steps of at least a second. So it spans ten seconds, or ten events if those are rarer.
	steps = 10
	step  = time.Second
)

type mark[T any] struct {
	at     time.Time
	totals T
}

// Window needs no timer, and its zero value is ready. Its owner guards it.
type Window[T any] struct {
	marks  []mark[T] // the last event of each step
	latest mark[T]
	began  time.Time // the step under way
}

// Note takes the totals after an event.
func (w *Window[T]) Note(now time.Time, totals T) {
	if now.Sub(w.began) >= step {
		if !w.began.IsZero() {
			w.marks = append(w.marks[max(len(w.marks)+1-steps, 0):], w.latest)
		}
		w.began = now
	}
	w.latest = mark[T]{now, totals}
}

// Span returns the totals at the window's two ends, and the seconds that a rate takes between them. Those grow once
// an event is overdue. They are 0 until the window spans a step, and once events have stopped.
func (w *Window[T]) Span(now time.Time) (first, last T, seconds float64) {
	if len(w.marks) == 0 {
		return first, w.latest.totals, 0
	}
	longest, next := time.Duration(0), w.latest.at
	for i := len(w.marks) - 1; i >= 0; i-- {
		longest, next = max(longest, next.Sub(w.marks[i].at)), w.marks[i].at
	}
	span, silence := w.latest.at.Sub(w.marks[0].at), now.Sub(w.latest.at)
	if span >= step && silence <= max(steps*step, 2*longest) {
		seconds = (span + max(silence-longest, 0)).Seconds()
	}
	return w.marks[0].totals, w.latest.totals, seconds
}

// Per divides, and takes an empty whole for no part.
func Per(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}
