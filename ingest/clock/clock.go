// Package clock gives each frame its time, and holds it back until then. It is not for other programs.
package clock

import (
	"cmp"
	"math"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

const (
	maxPause  = 10 * time.Second     // a longer step between two frames is a jump of the clock
	minPeriod = 4 * time.Millisecond // no camera's frames are closer
)

var began = time.Now()

// Uptime returns an instant in a form that setting the wall clock does not move.
func Uptime(at time.Time) time.Duration { return at.Sub(began) }

// Stamp is what a frame's time is made from.
type Stamp struct {
	Ticks, Length int64
	Arrival       int64 // by the wall clock
	Uptime        time.Duration
}

// HasTime reports whether the source has stamped the frame.
func (s Stamp) HasTime() bool { return s.Ticks != av.NoTime }

// Clock times the frames of a source, whether that has a clock or not. A copy can run ahead, to foretell times.
type Clock struct {
	Timeline
	Frames int64 // since the last Restart

	track       *av.Track
	byArrival   bool
	first, next time.Duration // the first frame's time, and when the next is due
}

// Restart begins a connection or a lap. With byArrival, a frame that has no time of its own takes that of its arrival.
func (c *Clock) Restart(track *av.Track, byArrival bool) {
	*c = Clock{Timeline: c.Timeline, track: track, byArrival: byArrival}
	c.continuous = false
}

// Tick moves the timeline on to the next frame.
func (c *Clock) Tick(s Stamp) {
	var pts time.Duration
	switch {
	case s.HasTime() && !c.track.Clockless:
		pts = c.track.Time(s.Ticks)
	case c.byArrival:
		pts = time.Duration(s.Arrival)
	case c.track.Clockless:
		pts = time.Duration(math.Round(float64(c.Frames) * c.track.Period()))
	default:
		pts = c.next
	}
	if c.Frames == 0 {
		c.first = pts
	}
	length := cmp.Or(max(c.track.Time(s.Length), 0), time.Duration(c.track.Period()))
	c.Frames++
	c.next = pts + length
	if c.track.Live {
		c.advanceLive(pts, began.Add(s.Uptime))
	} else {
		c.Advance(pts, length)
	}
}

// Progress returns the share of a file that has been played, or 0 if that is unknown.
func (c *Clock) Progress() float64 {
	if c.track.Duration <= 0 {
		return 0
	}
	return min(max(float64(c.next-c.first)/float64(c.track.Duration), 0), 1)
}

// Timeline turns a source's times into time played, which never steps back: not at a loop,
// a reconnection, or a camera's clock being set.
type Timeline struct {
	PTS, Elapsed time.Duration // of the last frame

	length     time.Duration
	seen       time.Time // when that frame arrived, if it was live
	continuous bool
}

// Advance takes a file's next frame.
func (t *Timeline) Advance(pts, length time.Duration) {
	if t.continuous && pts >= t.PTS {
		t.Elapsed += pts - t.PTS
	} else {
		t.Elapsed += t.length
	}
	t.PTS, t.length, t.continuous = pts, length, true
}

// advanceLive goes by our own clock wherever the camera's has stopped, has jumped, or crawls.
func (t *Timeline) advanceLive(pts time.Duration, now time.Time) {
	seen := cmp.Or(t.seen, now)
	waited := max(now.Sub(seen), 0) // a B-frame comes after those that it precedes
	step := pts - t.PTS
	crawls := step < minPeriod && step < waited/8 // as one that counts milliseconds and is said to run at 90 kHz
	if t.continuous && step > 0 && step <= waited+maxPause && !crawls {
		t.Elapsed += step
	} else {
		t.Elapsed += waited
	}
	t.PTS, t.seen, t.continuous = pts, seen.Add(waited), true
}
