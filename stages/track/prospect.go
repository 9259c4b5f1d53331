package track

import (
	"cmp"
	"math"
	"slices"
)

// maxOptions is how many of its nearest boxes a track may choose from, which bounds the work in a heap of boxes.
const maxOptions = 12

// round says which boxes can continue a track: likely ones within a distance, and any that overlap its course enough.
type round struct{ distance, iou float64 }

var (
	strongRound = round{distance: 20, iou: 0.2}
	weakRound   = round{distance: 14, iou: 0.4}
)

// The gain of a pair is the logarithm of how much likelier it is than that the two have nothing to do with each other.
const (
	// tails is the degrees of freedom of Student's t. Detectors make large errors far more often than a Gaussian does.
	tails = 10.0

	baseGain      = -1.0
	confirmedGain = 2.0
	newbornGain   = 1.0  // for a track that the last frame has started
	missedGain    = -1.0 // for one whose box that frame lacked
	turnGain      = -3.0
	// overlapGain is the most for a pair that is unlikely but overlaps, as when half of a person is suddenly hidden.
	overlapGain = 0.5
)

// sighting is a box of a frame.
type sighting struct {
	shape
	class int32
	place int // among the frame's boxes
}

// compareAcross orders boxes by class, and then from left to right.
func compareAcross(s *sighting, class int32, x float64) int {
	if s.class != class {
		return cmp.Compare(s.class, class)
	}
	return cmp.Compare(s.centre[0], x)
}

// prospect is what a track expects of a frame: that it has kept its course, or else that it has stopped or turned.
type prospect struct {
	course, turned forecast
	class          int32
}

func (t *track) prospect() prospect {
	gain := baseGain
	if t.id != 0 {
		gain += confirmedGain
	}
	if t.misses > 0 {
		gain += missedGain
	} else if t.id == 0 {
		gain += newbornGain
	}
	return prospect{t.course.forecast(gain), t.turned.forecast(gain + turnGain), t.class}
}

// hasTurned reports whether a box is likelier after a stop or a turn.
func (p *prospect) hasTurned(box *shape) bool {
	turned := p.turned.gain(p.turned.distance(box))
	return turned > 0 && turned > p.course.gain(p.course.distance(box))
}

// options fills room with those of the sorted boxes that may continue the track.
func (p *prospect) options(room []option, boxes []sighting, rule round) []option {
	for _, near := range p.nearest(room, boxes, rule) {
		box := &boxes[near.column].shape
		gain := max(p.course.gain(-near.gain), p.turned.gain(p.turned.distance(box)))
		if iou := p.course.iou(box); iou >= rule.iou {
			gain = max(gain, overlapGain*iou)
		}
		if gain > 0 {
			room = append(room, option{near.column, gain})
		}
	}
	return room
}

// nearest fills near with the boxes that are nearest to the course. The gain of each is its distance, negated.
func (p *prospect) nearest(near []option, boxes []sighting, rule round) []option {
	left, right := p.span(0, rule)
	top, bottom := p.span(1, rule)
	first, _ := slices.BinarySearchFunc(boxes, left, func(s sighting, x float64) int {
		return compareAcross(&s, p.class, x)
	})
	for i := first; i < len(boxes) && boxes[i].class == p.class && boxes[i].centre[0] <= right; i++ {
		box := &boxes[i].shape
		if box.centre[1] < top || box.centre[1] > bottom {
			continue
		}
		distance := p.course.distance(box)
		if len(near) == maxOptions && -distance <= near[maxOptions-1].gain {
			continue
		}
		if distance <= rule.distance || p.turned.distance(box) <= rule.distance || p.course.iou(box) >= rule.iou {
			near = insertByGain(near, option{i, -distance})
		}
	}
	return near
}

// span returns the range along an axis in which the centre of a box must lie.
func (p *prospect) span(axis int, rule round) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, f := range [...]*forecast{&p.course, &p.turned} {
		reach := max(math.Sqrt(rule.distance/f.centreWeight[axis]), f.sides[axis])
		low, high = min(low, f.centre[axis]-reach), max(high, f.centre[axis]+reach)
	}
	return low, high
}

// insertByGain keeps the best maxOptions, in order.
func insertByGain(best []option, next option) []option {
	place := len(best)
	for place > 0 && best[place-1].gain < next.gain {
		place--
	}
	return slices.Insert(best[:min(len(best), maxOptions-1)], place, next)
}
