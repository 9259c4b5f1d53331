// Package cadence measures how often messages come. It times whole intervals between them, since a count over a
// fixed window is wrong at the start, and jumps about when messages are rarer than the window is long.
package cadence

import "time"

const (
	// The rate is that of the last window, but of no less than shortestSpan and one interval.
	window, shortestSpan = 6 * time.Second, 900 * time.Millisecond
	// A shorter span is enough for a first figure if it has several intervals.
	firstSpan, firstIntervals = 400 * time.Millisecond, 3
	// markSpacing bounds the marks that a window holds. Messages that close to the very first may be a burst.
	markSpacing = 200 * time.Millisecond
	// Messages have stopped after lateFactor times their usual gap, but not before leastSilence.
	lateFactor, leastSilence = 2.5, 3 * time.Second
)

// Cadence follows one row of messages. It has no clock or lock of its own, and its zero value has seen none.
type Cadence struct {
	// Due is the interval that the config asks for, if it does. It stands in until one has been measured.
	Due time.Duration

	began time.Time
	marks []mark // some of the messages, and always the last
	total time.Duration
}

type mark struct {
	at     time.Time
	count  int64
	before time.Duration // the ages of all earlier messages
}

// Add counts a message of an age.
func (c *Cadence) Add(now time.Time, age time.Duration) {
	next, n := mark{at: now, before: c.total}, len(c.marks)
	c.total += age
	if n == 0 {
		c.began = now
	} else {
		next.count = c.marks[n-1].count + 1
	}
	switch {
	case next.count > 0 && now.Sub(c.began) < markSpacing, next.count > 1 && c.marks[n-1].at.Sub(c.began) < markSpacing:
		c.marks = c.marks[:0] // what was held up at the start comes at once, so timing begins after it
	case n >= 2 && now.Sub(c.marks[n-2].at) < markSpacing:
		c.marks = c.marks[:n-1]
	}
	c.marks = append(c.marks, next)
	kept := min(window, now.Sub(c.began)*3/4) // the first message is often late
	for len(c.marks) > 2 && now.Sub(c.marks[0].at) > kept && now.Sub(c.marks[1].at) >= shortestSpan {
		c.marks = c.marks[1:]
	}
}

// Restart forgets the messages before an outage, whose length says nothing of the rate.
func (c *Cadence) Restart() { *c = Cadence{Due: c.Due} }

// gap returns the longest interval of late, or the one that is due.
func (c *Cadence) gap() time.Duration {
	longest := c.Due
	for i := 1; i < len(c.marks); i++ {
		longest = max(longest, c.marks[i].at.Sub(c.marks[i-1].at))
	}
	return longest
}

// IsOverdue reports whether the next message should have come well before now. So it is if none ever has.
func (c *Cadence) IsOverdue(now time.Time) bool {
	if len(c.marks) == 0 {
		return true
	}
	patience := max(leastSilence, time.Duration(lateFactor*float64(c.gap())))
	return now.Sub(c.marks[len(c.marks)-1].at) > patience
}

// Recent returns the messages a second, and their mean age. The rate sinks once the next is late, and is 0 once that
// is overdue, or while too few have come to tell.
func (c *Cadence) Recent(now time.Time) (rate float64, age time.Duration) {
	if c.IsOverdue(now) {
		return 0, 0
	}
	first, last := c.marks[0], c.marks[len(c.marks)-1]
	intervals, span := last.count-first.count, last.at.Sub(first.at)
	age = (c.total - first.before) / time.Duration(intervals+1)
	isTooEarly := span < shortestSpan && (span < firstSpan || intervals < firstIntervals)
	// A camera's first two messages may be close together. More than that are those of a file that is not paced.
	isChance := span < c.Due*3/4 && intervals < firstIntervals
	switch {
	case c.Due > firstSpan && (isTooEarly || isChance):
		return 1 / c.Due.Seconds(), age
	case isTooEarly:
		return 0, age
	}
	late := max(now.Sub(last.at)-c.gap()*3/2, 0)
	return float64(intervals) / (span + late).Seconds(), age
}
