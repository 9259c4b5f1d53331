package chain

import (
	"time"

	"github.com/streamd-io/streamd/internal/framerate"
)

// A camera has left frames out if its time steps by over leastPause, and by pauseSteps times the step before.
const leastPause, pauseSteps = time.Second, 3

// counter gives each frame of an output with clips its place in an unbroken row.
type counter struct {
	place    int64     // of the last frame
	stillFor int       // the frames since the last that passed the motion gate
	from     ClipStart // if it carries on after a bookmark

	hasBegun     bool
	breaks       int64
	played, step time.Duration
	hasWarned    bool
}

// count reports whether a frame follows the last. If not, it has the first place.
func (c *counter) count(frame Frame) (follows bool) {
	step := frame.Played - c.played
	hasPaused := frame.Live && c.place > 0 && step > max(leastPause, pauseSteps*c.step)
	follows = c.hasBegun && frame.Breaks == c.breaks && !hasPaused
	switch {
	case follows:
		c.place++
	case !c.hasBegun && c.from.Next == frame.Index+1 && !frame.Live:
		c.place = c.from.Place
	default:
		c.place = 0
	}
	c.hasBegun, c.breaks, c.played, c.step = true, frame.Breaks, frame.Played, step
	return follows
}

// skipsInterval reports whether a whole 1/fps had no frame before the one that has just been counted.
func (c *counter) skipsInterval(frame Frame, fps float64) bool {
	return framerate.Interval(frame.Played, fps) > framerate.Interval(frame.Played-c.step, fps)+1
}

// ClipStart is the frame from which a successor gathers the open clips again. It is part of a stored format.
type ClipStart struct {
	// Next and Played are as in a Position.
	Next   int64         `json:"next"`
	Played time.Duration `json:"played_ns"`
	// Place is the frame's in the count.
	Place int64 `json:"place"`
	// StillFor is the count of still frames at the Position.
	StillFor int `json:"still_for,omitempty"`
}

// Needs reports whether a frame at a time played may be the start or a later one.
func (s ClipStart) Needs(played time.Duration) bool { return s.Next > 0 && played >= s.Played }

func (c *counter) startAt(frame Frame) ClipStart {
	return ClipStart{Next: frame.Index + 1, Played: frame.Played, Place: c.place}
}

// resumeAt returns the first frame of the oldest open clip, or else the frame that has just been counted.
func (c *counter) resumeAt(frame Frame, open []*clip) ClipStart {
	start := c.startAt(frame)
	if len(open) > 0 {
		start = open[0].start
	}
	start.StillFor = c.stillFor
	return start
}

// replay takes a frame that a predecessor has counted. That has published any clip that it ends.
func (c *clips) replay(frame Frame) {
	before := Position{Next: c.from.Next - 1, Played: c.from.Played}
	if c.from.Next == 0 || before.Covers(frame.Index, frame.Played) {
		return
	}
	it := &item{frame: frame, output: c.Output}
	it.Frame = frame.Frame
	if err := c.take(it); err != nil {
		it.end(err)
	}
	it.clip.release()
}
