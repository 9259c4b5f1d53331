// Package track follows boxes from frame to frame, and across lines and areas. It is not for other programs.
package track

import (
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
)

const (
	// MaxTracks is how many one Tracker keeps, confirmed or not.
	MaxTracks = 4096
	// MaxBoxes is how many of a frame's boxes it looks at.
	MaxBoxes = 2 * MaxTracks

	// After a stillness of haltAfter, nothing is taken to move as it did before.
	haltAfter = 200 * time.Millisecond
	// stillStep is the most that a stillness counts for. It is not 0, so that a box that stays away does end its track.
	stillStep = 100 * time.Millisecond
	// An unconfirmed track outlives this many frames that lack its box.
	maxEarlyMisses = 1
)

// Settings are those of a Tracker.
type Settings struct {
	High  float64       `key:"high" range:"-1000000 1000000" doc:"Boxes that score this much are matched first. Weaker ones only continue tracks."`
	Birth float64       `key:"birth" range:"-1000000 1000000" doc:"A box must score this much, and high too, to start a track."`
	Keep  time.Duration `key:"keep" doc:"How long a track lives on without a box, in source time."`
}

// LongestStep is the most time between two frames that tracks outlive. It has some slack, so that a stream of
// 1 frame a second is tracked although its frames do not come evenly.
func (s *Settings) LongestStep() time.Duration {
	longest := max(s.Keep, time.Second)
	return max(longest+longest/5, longest) // the sum may overflow
}

// Step is the time since the frame before.
type Step struct {
	// Moving is the part in which the picture may have changed, and Still the part in which it is known not to have.
	Moving, Still time.Duration
	// Cut says that the two frames have nothing to do with each other.
	Cut bool
	// Frame is the width and the height of the new one.
	Frame [2]float64
}

type track struct {
	course filter
	turned filter // as if it had forgotten its speed at the last box
	id     int64  // 0 until it is confirmed
	class  int32
	unseen time.Duration
	misses int // frames in a row without its box
	// mayHaveLeft is set once a picture that has changed lacks its box. From then on, stillness does not keep it alive.
	mayHaveLeft bool
}

func (t *track) see(box *shape, hasTurned bool) {
	if hasTurned {
		t.course = t.turned
	}
	t.course.update(box)
	t.turned = t.course
	t.turned.halt()
	t.unseen, t.misses, t.mayHaveLeft = 0, 0, false
}

// Tracker gives ids to the boxes of one sequence of frames.
type Tracker struct {
	Settings
	// Refused counts the boxes that were left out because of MaxTracks or MaxBoxes.
	Refused int64

	tracks     []*track
	lastID     int64
	hasStarted bool

	matcher      matcher
	strong, weak []sighting
}

// Update takes a frame's boxes, the best first. It returns the id of each, or 0 for one of no confirmed track.
func (t *Tracker) Update(boxes []plan.Box, step Step) []int64 {
	// No earlier frame could have confirmed what the first one shows.
	isFirst := !t.hasStarted || step.Cut || step.Moving > t.LongestStep()
	t.hasStarted = true
	if isFirst {
		t.tracks = nil
	}
	t.advance(step)
	t.divide(boxes)
	ids := make([]int64, len(boxes))
	for i, seen := range t.matcher.match(t.tracks, t.strong, t.weak) {
		if each := t.tracks[i]; seen == nil {
			each.misses++
			each.mayHaveLeft = each.mayHaveLeft || step.Moving > 0
		} else {
			each.see(&seen.shape, t.matcher.prospects[i].hasTurned(&seen.shape))
			ids[seen.place] = t.confirm(each)
		}
	}
	t.tracks = slices.DeleteFunc(t.tracks, func(each *track) bool {
		return each.misses > 0 && each.unseen > t.Keep || each.id == 0 && each.misses > maxEarlyMisses
	})
	t.start(boxes, ids, isFirst)
	return ids
}

// IDs returns those of the confirmed tracks that live, in order.
func (t *Tracker) IDs() []int64 {
	ids := make([]int64, 0, len(t.tracks))
	for _, each := range t.tracks {
		if each.id != 0 {
			ids = append(ids, each.id)
		}
	}
	slices.Sort(ids)
	return ids
}

// advance moves the tracks on to the new frame, and ends those that have been unseen for too long or have left it.
func (t *Tracker) advance(step Step) {
	passed := max(step.Moving, min(step.Still, stillStep))
	for _, each := range t.tracks {
		if each.mayHaveLeft {
			each.unseen += step.Moving + step.Still
		} else {
			each.unseen += passed
		}
		if step.Still >= haltAfter {
			each.course = each.turned
		}
		each.course.predict(passed.Seconds())
		each.turned.predict(passed.Seconds())
	}
	lastStep := min(step.Moving, t.Keep/2) // the object may have been back for all of that
	t.tracks = slices.DeleteFunc(t.tracks, func(each *track) bool {
		return each.misses > 0 && (each.unseen-lastStep > t.Keep || each.course.isOutside(step.Frame))
	})
}

// divide sorts the boxes into strong and weak.
func (t *Tracker) divide(boxes []plan.Box) {
	t.strong, t.weak = t.strong[:0], t.weak[:0]
	t.Refused += int64(max(len(boxes)-MaxBoxes, 0))
	for i := range min(len(boxes), MaxBoxes) {
		switch seen := (sighting{shapeOf(&boxes[i]), boxes[i].Class, i}); {
		case !seen.isFinite():
		case boxes[i].Score >= float32(t.High):
			t.strong = append(t.strong, seen)
		default:
			t.weak = append(t.weak, seen)
		}
	}
}

func (t *Tracker) confirm(each *track) int64 {
	if each.id == 0 {
		t.lastID++
		each.id = t.lastID
	}
	return each.id
}

// start makes tracks of the good boxes that have none, the best first.
func (t *Tracker) start(boxes []plan.Box, ids []int64, areConfirmed bool) {
	fresh := slices.DeleteFunc(t.strong, func(seen sighting) bool {
		return ids[seen.place] != 0 || boxes[seen.place].Score < float32(t.Birth)
	})
	slices.SortFunc(fresh, func(a, b sighting) int { return a.place - b.place })
	room := min(len(fresh), MaxTracks-len(t.tracks))
	t.Refused += int64(len(fresh) - room)
	for _, seen := range fresh[:room] {
		first := newFilter(&seen.shape)
		born := &track{course: first, turned: first, class: seen.class}
		t.tracks = append(t.tracks, born)
		if areConfirmed {
			ids[seen.place] = t.confirm(born)
		}
	}
}
