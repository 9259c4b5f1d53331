package stages

import (
	"slices"
	"strconv"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/tensor"
)

// Item is what the stages after the image see of a frame, or of its crops.
// Each field is there while the pipeline has that Data.
type Item struct {
	Frame   *tensor.Frame
	Clock   Clock
	Image   plan.Image      // the shape of each row
	Samples []tensor.Sample // one for each row
	// Tensors are a model's reply, or what a stage has made of it. With Boxes, each has a row for every box.
	Tensors map[string]tensor.Tensor
	Text    string     // the reply, if a model answered with that
	Boxes   []plan.Box // in the frame's pixels
	// ClassNames are by number, if they are known. They name the Boxes, or else the tensor "classes".
	ClassNames []string
	Tracks     []int64 // the ids of all that live, in order, whether or not this frame has their boxes
	Crops      []Crops
	Events     []tensor.ZoneEvent
	Zones      []Zone
	LeftOut    LeftOut
	// JSON asks for that encoding of the message.
	JSON bool
}

// Clock places a frame among the others of its output.
type Clock struct {
	// Played never runs backwards, whatever the source's own time does.
	Played time.Duration
	// Still is how much of Played the motion gate has found to be still.
	Still time.Duration
	// Connection changes when frames may have been missed for any length of time.
	Connection int64
}

// LeftOut counts the boxes that a stage had no room for, or could not take.
type LeftOut struct {
	Untracked int // by the tracker's limits
	Surplus   int // by max_boxes
	Unfit     int // by the crops' pipeline
}

// Crops is what a pipeline has made of some of the boxes.
type Crops struct {
	Name    string
	Rows    []int32                  // the boxes that were taken
	Tensors map[string]tensor.Tensor // each has a row for every one of those
	tensor.CropNotes
}

// Zone is a line or an area as it is after a frame.
type Zone struct {
	tensor.Outline
	Inside int // the tracks in an area
	// Stays has the event by which each of those leaves, if this frame is the run's last.
	Stays []tensor.ZoneEvent
}

// ClassName returns a class's name, or its number if it has none.
func (it *Item) ClassName(class int32) string {
	if class >= 0 && int(class) < len(it.ClassNames) {
		return it.ClassNames[class]
	}
	return strconv.Itoa(int(class))
}

// Keep leaves only the boxes at some places, which must be in order, with all that belongs to them.
func (it *Item) Keep(places []int) {
	it.Boxes = pick(it.Boxes, places)
	it.Tensors = rows.Pick(it.Tensors, places)
	for i := range it.Crops {
		it.Crops[i].keep(places)
	}
}

func (c *Crops) keep(places []int) {
	var kept []int
	var moved []int32
	for crop, box := range c.Rows {
		if place, isKept := slices.BinarySearch(places, int(box)); isKept {
			kept = append(kept, crop)
			moved = append(moved, int32(place))
		}
	}
	c.Rows, c.Tensors = moved, rows.Pick(c.Tensors, kept)
	if c.Names != nil {
		c.Names = pick(c.Names, kept)
	}
	if c.Text != nil {
		c.Text = pick(c.Text, kept)
	}
}

func pick[T any](all []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = all[place]
	}
	return picked
}
