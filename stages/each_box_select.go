package stages

import (
	"cmp"
	"fmt"
	"image"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// Cropper is a Branch whose parts of the frame are its boxes.
type Cropper interface {
	// Selector returns one for an output, whose pipeline is outer.
	Selector(outer *Pipeline) *Selector
}

// Selector chooses which boxes of each frame are cropped. The frames come in order.
type Selector struct {
	keys  *eachBox
	items []entry

	mutex sync.Mutex
	taken map[int64]time.Duration // when each living track was last cropped
}

// Selection is what is to be cropped from one frame.
type Selection struct {
	Rows  []int32      // of the boxes, in order
	Plans []*plan.Plan // one for each
	// Surplus counts the boxes that max_boxes has left out.
	Surplus int
	// Unfit counts those that the pipeline cannot take, and Cause says why of one.
	Unfit int
	Cause error
	// Undo makes the tracks due again, if the frame is lost. Any goroutine may call it.
	Undo func()
}

func (s *eachBox) Selector(outer *Pipeline) *Selector {
	return &Selector{keys: s, items: s.within(outer), taken: map[int64]time.Duration{}}
}

// Empty returns the result for a frame with no crops, with the tensors whose shapes the config shows.
func (s *Selector) Empty() Crops {
	inner := s.keys.inner
	empty := Crops{Name: s.keys.As, Tensors: inner.noCrops()}
	if inner.EndsInImage() {
		empty.Layout, empty.Color = inner.Fixed().Output().Layout(), inner.Fixed().Color
	}
	return empty
}

// Select counts the tracks that it takes as done at once, since the next frame may come before this one's result.
func (s *Selector) Select(it *Item, binding Binding) Selection {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var ids []int64
	if s.keys.When != always {
		ids, _ = tensor.Values[int64](it.Tensors["ids"])
	}
	maps.DeleteFunc(s.taken, func(id int64, _ time.Duration) bool {
		_, lives := slices.BinarySearch(it.Tracks, id)
		return !lives
	})
	var chosen Selection
	plans := map[int32]*plan.Plan{}
	for _, row := range s.due(it, ids) {
		part := s.keys.rectangle(it.Boxes[row], binding.Format)
		if min(part.Dx(), part.Dy()) < s.keys.MinSize {
			continue
		}
		if len(plans) == s.keys.MaxBoxes {
			chosen.Surplus++
			continue
		}
		bound, err := s.bind(binding, part)
		if err != nil {
			chosen.Unfit++
			chosen.Cause = fmt.Errorf("a crop of %dx%d: %w", part.Dx(), part.Dy(), err)
			continue
		}
		plans[row] = bound
	}
	chosen.Rows = slices.Sorted(maps.Keys(plans))
	var tracks []int64
	for _, row := range chosen.Rows {
		chosen.Plans = append(chosen.Plans, plans[row])
		if ids != nil {
			tracks = append(tracks, ids[row])
			s.taken[ids[row]] = it.Clock.Played
		}
	}
	played := it.Clock.Played
	chosen.Undo = func() { s.forget(tracks, played) }
	return chosen
}

// due returns the rows whose turn it is. Tracks that have waited longest come first, and then the best scores.
func (s *Selector) due(it *Item, ids []int64) (rows []int32) {
	lastTaken := func(row int32) time.Duration {
		if ids != nil {
			if last, was := s.taken[ids[row]]; was {
				return last
			}
		}
		return math.MinInt64
	}
	for row := range int32(len(it.Boxes)) {
		last := lastTaken(row)
		if last == math.MinInt64 || s.keys.every > 0 && it.Clock.Played-last >= s.keys.every {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b int32) int {
		return cmp.Or(cmp.Compare(lastTaken(a), lastTaken(b)), cmp.Compare(it.Boxes[b].Score, it.Boxes[a].Score))
	})
	return rows
}

// bind fuses the stages of a crop that is too long to go through them one by one.
func (s *Selector) bind(binding Binding, part image.Rectangle) (*plan.Plan, error) {
	bound, err := bindCrop(s.items, binding, part)
	if err != nil && !binding.Fuse {
		binding.Fuse = true
		return bindCrop(s.items, binding, part)
	}
	return bound, err
}

func (s *Selector) forget(tracks []int64, takenAt time.Duration) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, id := range tracks {
		if s.taken[id] == takenAt {
			delete(s.taken, id)
		}
	}
}

// rectangle returns the pixels of a box and its margin. It is empty if the box is inside out or no number.
func (s *eachBox) rectangle(box plan.Box, frame tensor.Format) image.Rectangle {
	width, height := frame.Upright()
	span := func(low, high float32, limit int) (int, int) {
		margin := float64(s.Margin * float64(high-low)) // the conversion keeps a processor from fusing
		first, end := max(math.Floor(float64(low)-margin), 0), min(math.Ceil(float64(high)+margin), float64(limit))
		if low <= high && first < end {
			return int(first), int(end)
		}
		return 0, 0
	}
	left, right := span(box.Corners[0], box.Corners[2], width)
	top, bottom := span(box.Corners[1], box.Corners[3], height)
	return image.Rect(left, top, right, bottom)
}
