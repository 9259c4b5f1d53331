// Package continuity finds the frames that a stream has lost from how its encoder numbered those that came.
// It is not for other programs.
package continuity

import (
	"cmp"
	"time"

	"github.com/streamd-io/streamd/ingest/nal"
)

const (
	// maxLoss is the longest. More is a jump of the clock.
	maxLoss = time.Minute
	// maxReordered pictures may be decoded before one and shown after it.
	maxReordered = 16
)

// Picture is one that has come.
type Picture struct {
	nal.Counters
	Time time.Duration // of display; always the same if the stream has no clock
	// Late means that the decoding time skips before it, in a transport whose own counters may hide a loss.
	Late bool
}

// Checker follows the pictures of one track, in the order of decoding. A pause alone is never a loss to it.
//
// It leaves H.265's missing references to the decoder, which flags the frames that lack one.
type Checker struct {
	last    Picture
	follows bool // nothing is known to be missing since the last

	reference int // the frame number of the last one

	// A place is a picture's order without the wrapping.
	place, newest int    // the last, and the highest
	taken         uint64 // a bit for each, from the newest back
	placed        bool   // they count from where the counters began again
	longestLeap   int    // beyond the newest
	reorders      bool
	gops          [2]int // the last lengths from one such beginning to the next

	pace   pace
	steady int // pictures since the last pause
}

// Break says that something is known to be missing before the next picture.
func (c *Checker) Break() { c.follows, c.placed = false, false }

// Lacks takes the next picture, and reports whether any that it may refer to are missing.
func (c *Checker) Lacks(p Picture) (lacks bool) {
	switch {
	case c.follows && c.isSameFrame(p):
		return false
	case p.Restarts:
		if c.placed && c.newest > 0 {
			c.gops = [2]int{c.newest + c.pace.stride(), c.gops[0]}
			c.pace.add(step{c.gops[0] + p.Order.Value - c.place, p.Time - c.last.Time}) // so that jitter evens out
		}
		c.begin(p, true)
	case !c.follows:
		c.begin(p, false)
	default:
		lacks = c.advance(p)
	}
	if lacks {
		c.begin(p, false)
	}
	c.last, c.follows = p, true
	if p.Reference {
		c.reference = p.Frame.Value
	}
	if p.RestartsAfter {
		c.last.Frame.Value, c.last.Order.Value = 0, 0
		c.begin(c.last, true)
		c.reference = 0
	}
	return lacks
}

// isSameFrame is true of a second field.
func (c *Checker) isSameFrame(p Picture) bool {
	return p.Field && c.last.Field && p.Bottom != c.last.Bottom && p.Frame == c.last.Frame
}

func (c *Checker) begin(p Picture, placed bool) {
	c.place, c.newest, c.taken, c.placed = p.Order.Value, p.Order.Value, 1, placed
	c.reference = p.Frame.Value - 1
}

func (c *Checker) advance(p Picture) (lacks bool) {
	s := step{places: 1, time: p.Time - c.last.Time} // with no order of their own, pictures are shown as they come
	if period := p.Order.Period; period > 0 {
		s.places = wrap(p.Order.Value-c.last.Order.Value+period/2, period) - period/2
	}
	place := c.place + s.places
	frames := 1
	if p.Frame.Period > 0 {
		frames = wrap(p.Frame.Value-c.reference, p.Frame.Period)
	}
	switch excess, isKnown := c.pace.excess(s); {
	case frames > 1 && !p.MaySkip:
		return true
	case !isKnown:
	case excess == 0:
		lacks = c.leapsOverFrameNumbers(p, place) || p.Late && c.steady > maxReordered
		c.steady++
	case s.time.Abs() > maxLoss:
		c.steady = 0
	default:
		// Numbers that are odd may be a camera's habit, but it has no reason to have them just where its clock skips.
		leapsFar := c.pace.count > maxReordered && place-c.newest > c.longestLeap
		isOdd := frames == 0 && !p.MaySkip || c.isTaken(place) || excess < -1 && leapsFar
		// One skip upon another is a lower rate, or B-frames that lead to and fro around a clock that has been set.
		lacks = isOdd || excess > 0 && c.steady > 0 && c.wouldLookTheSame(p, place, s.time)
		c.steady = 0
	}
	if !lacks {
		c.pace.add(s)
		c.moveTo(place)
	}
	return lacks
}

func (c *Checker) moveTo(place int) {
	if leap := place - c.newest; leap > 0 {
		c.newest, c.taken, c.longestLeap = place, c.taken<<leap, max(c.longestLeap, leap)
	}
	c.reorders = c.reorders || place < c.place
	c.place = place
	c.taken |= 1 << (c.newest - place)
}

// isTaken reports whether a picture has come for a place, or should have long ago.
func (c *Checker) isTaken(place int) bool {
	return place <= c.newest && ^c.taken>>(c.newest-place)&1 == 0
}

// leapsOverFrameNumbers reports whether the order has gone on by so much that the frame numbers have come full circle.
func (c *Checker) leapsOverFrameNumbers(p Picture, place int) bool {
	leap := (place - c.newest) / c.pace.stride()
	if c.reorders {
		leap--
	}
	return p.Frame.Period > 0 && leap > p.Frame.Period
}

// wouldLookTheSame reports whether a picture has just the numbers that it would have if the camera had filmed on
// through a pause. Either the counters have come full circle, or a keyframe that was due has begun them again.
func (c *Checker) wouldLookTheSame(p Picture, place int, passed time.Duration) bool {
	period := cmp.Or(p.Order.Period, p.Frame.Period)
	isClockwork := c.placed && c.gops[0] == c.gops[1] && c.newest < c.gops[0]
	for places := range c.pace.placesIn(passed) {
		due := c.place + places
		if due == place {
			continue
		}
		if wrap(due-place, period) == 0 && (!isClockwork || due < c.gops[0]) {
			return true
		}
		for _, gop := range c.gops {
			if c.placed && c.newest < gop && due > gop && wrap(due%gop-place, period) == 0 {
				return true
			}
		}
	}
	return false
}

func wrap(value, period int) int { return (value%period + period) % period }
