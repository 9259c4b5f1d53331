package track

import (
	"math"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// How far past a border a foot must be to have crossed it, as a share of the box's size. One that comes from clear of
// the border needs only the near margin. After that it needs the far one, until it has been clear again.
const (
	nearMargin = 0.05
	farMargin  = 0.25
	// leastSize is in pixels. Smaller boxes jitter no less.
	leastSize = 20
)

// The sides of a border. An area lies to the right of its own.
const (
	left    = -1
	unknown = 0
	right   = 1
)

// Frame is what Zones need to know of one.
type Frame struct {
	Size  [2]float64
	Boxes []plan.Box
	IDs   []int64 // of each box
	Alive []int64 // all tracks, in order
	// Played is its time, and Still how much of all that has been still.
	Played, Still time.Duration
}

// standing is where a track stands to one line or area.
type standing struct {
	side    int8 // that it is taken to be on
	isClear bool // it has been beyond the far margin on that side
	// footSide is where its foot has last been, however narrowly, and since is when it came there.
	footSide int8
	since    time.Duration
	// isThrough says that the foot came there through a line, and not round its end.
	isThrough bool
	entered   time.Duration
}

// settle takes the foot's distance from the border, and returns the side that it has left, if it has.
func (s *standing) settle(distance, size float64) (before int8, hasMoved bool) {
	before, margin := s.side, farMargin
	if s.isClear || s.side == unknown {
		margin = nearMargin
	}
	if s.footSide != s.side && distance > margin*size {
		s.side, s.isClear = s.footSide, false
	}
	s.isClear = s.isClear || s.footSide == s.side && distance > farMargin*size
	return before, s.side != before
}

// visitor is a track as the zones know it.
type visitor struct {
	id        int64
	foot      point
	seen      time.Duration
	isInView  bool // the last frame had its box
	standings []standing
}

// Zones watches the tracks of one sequence of frames at lines and areas.
type Zones struct {
	Outlines []tensor.Outline

	visitors []*visitor // by id
	still    time.Duration
	events   []tensor.ZoneEvent
}

// Update returns what has happened since the frame before.
func (z *Zones) Update(frame *Frame) []tensor.ZoneEvent {
	z.events = nil
	z.dismiss(frame)
	for i, id := range frame.IDs {
		box := shapeOf(&frame.Boxes[i])
		foot, size := footOf(&frame.Boxes[i], frame.Size), max(math.Sqrt(box.area()), leastSize)
		v := z.visitor(id)
		for zone, outline := range z.Outlines {
			if outline.Closed {
				z.watchArea(v, zone, foot, size, frame)
			} else {
				z.watchLine(v, zone, foot, size)
			}
		}
		v.foot, v.seen, v.isInView = foot, frame.Played, true
	}
	return z.events
}

// Stays returns an event for each track in an area, by which it would leave as of when it was last seen.
func (z *Zones) Stays(zone int) (events []tensor.ZoneEvent) {
	for _, v := range z.visitors {
		if z.isInside(v, zone) {
			events = append(events, z.leaving(v, zone, v.seen))
		}
	}
	return events
}

func (z *Zones) isInside(v *visitor, zone int) bool {
	return z.Outlines[zone].Closed && v.standings[zone].side == right
}

func (z *Zones) visitor(id int64) *visitor {
	place, isKnown := slices.BinarySearchFunc(z.visitors, id, func(v *visitor, id int64) int { return int(v.id - id) })
	if !isKnown {
		z.visitors = slices.Insert(z.visitors, place, &visitor{id: id, standings: make([]standing, len(z.Outlines))})
	}
	return z.visitors[place]
}

// dismiss lets the tracks that have ended leave their areas, as of when they were last seen.
func (z *Zones) dismiss(frame *Frame) {
	staying := z.visitors[:0]
	for _, v := range z.visitors {
		if v.isInView {
			v.seen += frame.Still - z.still // it was there for as long as nothing changed
		}
		v.isInView = false
		if _, isAlive := slices.BinarySearch(frame.Alive, v.id); isAlive {
			staying = append(staying, v)
			continue
		}
		for zone := range z.Outlines {
			if z.isInside(v, zone) {
				z.events = append(z.events, z.leaving(v, zone, v.seen))
			}
		}
	}
	clear(z.visitors[len(staying):])
	z.visitors, z.still = staying, frame.Still
}

func (z *Zones) watchLine(v *visitor, zone int, foot point, size float64) {
	line, s := &z.Outlines[zone], &v.standings[zone]
	a, b := line.Points[0], line.Points[1]
	offset := turn(a, b, foot) / math.Sqrt(square(b[0]-a[0])+square(b[1]-a[1]))
	if side := sideOf(offset > 0); offset != 0 && side != s.footSide {
		s.footSide, s.isThrough = side, passesBetween(v.foot, foot, a, b)
	}
	if before, hasMoved := s.settle(math.Abs(offset), size); hasMoved && before != unknown && s.isThrough {
		direction := tensor.Left
		if s.side == right {
			direction = tensor.Right
		}
		z.events = append(z.events, tensor.ZoneEvent{Event: tensor.Crossed, Zone: line.Zone, ID: v.id, Direction: direction})
	}
}

func (z *Zones) watchArea(v *visitor, zone int, foot point, size float64, frame *Frame) {
	area, s := &z.Outlines[zone], &v.standings[zone]
	if side := sideOf(contains(area.Points, foot)); side != s.footSide {
		s.footSide, s.since = side, frame.Played
	}
	if s.isClear && s.footSide == s.side {
		return
	}
	switch before, hasMoved := s.settle(clearance(area.Points, foot, frame.Size), size); {
	case hasMoved && s.side == right:
		s.entered = s.since
		z.events = append(z.events, tensor.ZoneEvent{Event: tensor.Entered, Zone: area.Zone, ID: v.id})
	case hasMoved && before == right:
		z.events = append(z.events, z.leaving(v, zone, s.since))
	}
}

func (z *Zones) leaving(v *visitor, zone int, at time.Duration) tensor.ZoneEvent {
	seconds := (at - v.standings[zone].entered).Seconds()
	return tensor.ZoneEvent{Event: tensor.Left, Zone: z.Outlines[zone].Zone, ID: v.id, Seconds: &seconds}
}

func sideOf(isRight bool) int8 {
	if isRight {
		return right
	}
	return left
}
