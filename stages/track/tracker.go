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
)

// An unconfirmed track outlives this many frames that lack its box.
var maxEarlyMisses = 1

// Settings are those of a Tracker.
type Settings struct {
	High  float64       `key:"high" range:"-1000000 1000000" doc:"Boxes that score this much are matched first. Weaker ones only continue tracks."`
	Birth float64       `key:"birth" range:"-1000000 1000000" doc:"A box must score this much, and high too, to start a track."`
	Keep  time.Duration `key:"keep" doc:"How long a track lives on without a box, in source time. It must be longer than the time between two frames."`
}

// Step is the time since the frame before.
type Step struct {
	// Moving is the part in which the picture may have changed, and Still the part in which it is known not to have.
	Moving, Still time.Duration
	// Cut says that the two frames have nothing to do with each other.
	Cut bool
}

type track struct {
	filter
	id     int64 // 0 until it is confirmed
	class  int32
	unseen time.Duration
	misses int // frames in a row without its box
	// mayHaveLeft is set once a picture that has changed lacks its box. From then on, stillness does not keep it alive.
	mayHaveLeft bool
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
	waiting      []*track
}

// Update takes a frame's boxes, the best first. It returns the id of each, or 0 for one of no confirmed track.
func (t *Tracker) Update(boxes []plan.Box, step Step) []int64 {
	// No earlier frame could have confirmed what the first one shows.
	isFirst := !t.hasStarted || step.Cut || step.Moving > t.Keep
	t.hasStarted = true
	if isFirst {
		t.tracks = nil
	}
	t.advance(step)
	t.divide(boxes)
	ids := make([]int64, len(boxes))
	t.waiting = append(t.waiting[:0], t.tracks...)
	t.continueWith(t.strong, strongRound, ids)
	t.continueWith(t.weak, weakRound, ids)
	for _, missed := range t.waiting {
		missed.misses++
		missed.mayHaveLeft = missed.mayHaveLeft || step.Moving > 0
	}
	t.tracks = slices.DeleteFunc(t.tracks, func(each *track) bool { return each.id == 0 && each.misses > maxEarlyMisses })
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

// advance moves the tracks on to the new frame, and ends those that have not been seen for too long.
func (t *Tracker) advance(step Step) {
	passed := max(step.Moving, min(step.Still, stillStep, t.Keep))
	for _, each := range t.tracks {
		if each.mayHaveLeft {
			each.unseen += step.Moving + step.Still
		} else {
			each.unseen += passed
		}
		if step.Still >= haltAfter {
			each.halt()
		}
		each.predict(passed.Seconds())
	}
	t.tracks = slices.DeleteFunc(t.tracks, func(each *track) bool { return each.unseen > t.Keep })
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

// continueWith is one round of matching. The tracks that get no box go on waiting.
func (t *Tracker) continueWith(boxes []sighting, rule round, ids []int64) {
	unmatched := t.waiting[:0]
	for i, taken := range t.matcher.match(t.waiting, boxes, rule) {
		each := t.waiting[i]
		if taken < 0 {
			unmatched = append(unmatched, each)
			continue
		}
		each.update(&boxes[taken].shape)
		each.unseen, each.misses, each.mayHaveLeft = 0, 0, false
		ids[boxes[taken].place] = t.confirm(each)
	}
	t.waiting = unmatched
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
		born := &track{filter: newFilter(&seen.shape), class: seen.class}
		t.tracks = append(t.tracks, born)
		if areConfirmed {
			ids[seen.place] = t.confirm(born)
		}
	}
}
