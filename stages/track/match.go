package track

import (
	"cmp"
	"math"
	"slices"
)

// maxOptions is how many of its nearest boxes a track may choose from, which bounds the work in a heap of boxes.
const maxOptions = 12

// round says which boxes can continue a track: those within a distance of its forecast, or that overlap it enough.
type round struct{ distance, iou float64 }

var (
	strongRound = round{distance: 16, iou: 0.2}
	weakRound   = round{distance: 12, iou: 0.4}
)

var (
	// tails is the degrees of freedom of Student's t. Detectors make large errors far more often than a Gaussian does.
	tails = 8.0
	// These are added to the logarithm of a pair's likelihood.
	matchGain     = 2.0
	confirmedGain = 2.0
	missLoss      = 1.0
	leastGain     = 0.5
)

// sighting is a box of a frame.
type sighting struct {
	shape
	class int32
	place int // among the frame's boxes
}

func compareAcross(s sighting, class int32, x float64) int {
	if s.class != class {
		return cmp.Compare(s.class, class)
	}
	return cmp.Compare(s.centre[0], x)
}

// matcher pairs tracks with boxes. It keeps its memory from frame to frame.
type matcher struct {
	solver
	options [][]option
	all     []option // of which those are parts
}

// match sorts the boxes, and returns for each track the one that continues it, or -1.
func (m *matcher) match(tracks []*track, boxes []sighting, rule round) []int {
	slices.SortFunc(boxes, func(a, b sighting) int { return compareAcross(a, b.class, b.centre[0]) })
	m.options = m.options[:0]
	m.all = slices.Grow(m.all[:0], len(tracks)*maxOptions)
	for i, t := range tracks {
		room := m.all[i*maxOptions : i*maxOptions : (i+1)*maxOptions]
		m.options = append(m.options, t.options(room, boxes, rule))
	}
	return m.assign(m.options, len(boxes))
}

// options fills room with the boxes that may continue the track, and how likely each is.
func (t *track) options(room []option, boxes []sighting, rule round) []option {
	expected := t.forecast()
	near := expected.nearest(room, t.class, boxes, rule)
	if len(near) == 0 {
		return nil
	}
	best := matchGain + expected.sharpness()
	if t.id != 0 {
		best += confirmedGain
	}
	if t.misses > 0 {
		best -= missLoss
	}
	for i := range near {
		distance := -near[i].gain
		likelihood := best - (tails+4)/2*math.Log1p(distance/tails)
		near[i].gain = max(likelihood, leastGain/(1+distance))
	}
	return near
}

// nearest returns the nearest boxes that the round allows. The gain of each is its distance, negated.
func (f *forecast) nearest(near []option, class int32, boxes []sighting, rule round) []option {
	var reach [2]float64
	for i := range reach {
		reach[i] = max(math.Sqrt(rule.distance/f.centreWeight[i]), f.sides[i])
	}
	across := func(s sighting, x float64) int { return compareAcross(s, class, x) }
	first, _ := slices.BinarySearchFunc(boxes, f.centre[0]-reach[0], across)
	for i := first; i < len(boxes) && boxes[i].class == class && boxes[i].centre[0] <= f.centre[0]+reach[0]; i++ {
		box := &boxes[i].shape
		if math.Abs(box.centre[1]-f.centre[1]) > reach[1] {
			continue
		}
		distance := f.distance(box)
		isFull := len(near) == maxOptions
		if isFull && -distance <= near[maxOptions-1].gain || distance > rule.distance && f.iou(box) < rule.iou {
			continue
		}
		if !isFull {
			near = append(near, option{})
		}
		place := len(near) - 1
		for ; place > 0 && near[place-1].gain < -distance; place-- {
			near[place] = near[place-1]
		}
		near[place] = option{i, -distance}
	}
	return near
}
