package stages_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/stages/track"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// scene shows frames of 1920×1080 to the stages after nms.
type scene struct {
	process func(*stages.Item)
	step    time.Duration
	clock   stages.Clock
	offset  time.Duration // of the source's own time
	width   int
	last    *stages.Item
	events  []tensor.ZoneEvent
}

func newScene(t *testing.T, list string, fps int) *scene {
	return &scene{process: plantest.AfterNMS(t, list), step: time.Second / time.Duration(fps), width: 1920}
}

// show returns the ids of the boxes that are passed on.
func (s *scene) show(boxes ...plan.Box) []int64 {
	s.clock.Played += s.step
	s.last = plantest.Detected(s.width, 1080, s.clock.Played+s.offset, boxes)
	s.last.Clock = s.clock
	s.process(s.last)
	s.events = append(s.events, s.last.Events...)
	ids, _ := tensor.Values[int64](s.last.Tensors["ids"])
	return ids
}

// rest lets time pass in which the motion gate passes nothing.
func (s *scene) rest(length time.Duration) {
	s.clock.Played += length
	s.clock.Still += length
}

// heartbeat is a frame that passes although nothing has changed.
func (s *scene) heartbeat(boxes ...plan.Box) []int64 {
	s.rest(10*time.Second - s.step)
	s.clock.Still += s.step
	return s.show(boxes...)
}

// person is 60×160, and stands at a point.
func person(x, y float64) plan.Box {
	return plan.Box{Corners: [4]float32{float32(x - 30), float32(y - 160), float32(x + 30), float32(y)}, Score: 0.9}
}

func scored(box plan.Box, score float32) plan.Box {
	box.Score = score
	return box
}

func wantIDs(t *testing.T, got []int64, want ...int64) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("the ids are %v, not %v", got, want)
	}
}

func TestATrackIsConfirmedByItsSecondBoxOrTheFirstFrame(t *testing.T) {
	s := newScene(t, "tracker", 10)
	first, later, doubtful := person(100, 500), person(900, 500), scored(person(1500, 500), 0.55)
	wantIDs(t, s.show(first, doubtful), 1)
	wantIDs(t, s.show(later, first, doubtful), 1)
	wantIDs(t, s.last.Tracks, 1)
	wantIDs(t, s.show(later, first, doubtful), 2, 1)
	if !slices.Equal(s.last.Boxes, []plan.Box{later, first}) {
		t.Errorf("the boxes are not as detected: %v", s.last.Boxes)
	}
	wantIDs(t, s.show())
	wantIDs(t, s.last.Tracks, 1, 2)
	if s.last.Boxes == nil || !slices.Equal(s.last.Tensors["ids"].Shape, []int{0}) {
		t.Errorf("a frame with no boxes gives %v and %v", s.last.Boxes, s.last.Tensors)
	}
}

func TestWeakBoxesOnlyContinueTracks(t *testing.T) {
	s := newScene(t, "tracker: {birth: 0.1}", 10)
	s.show(person(100, 500))
	for range 30 {
		wantIDs(t, s.show(scored(person(100, 500), 0.2), scored(person(900, 500), 0.4)), 1)
	}
	wantIDs(t, s.show(person(104, 500), scored(person(100, 500), 0.4)), 1)
	if s.last.Boxes[0].Score != 0.9 {
		t.Error("a weak box was matched before a strong one")
	}
}

func TestClassesShareNoTrack(t *testing.T) {
	s := newScene(t, "tracker", 10)
	dog := person(100, 500)
	dog.Class = 16
	s.show(person(100, 500))
	wantIDs(t, s.show(dog))
	wantIDs(t, s.show(dog, person(100, 500)), 2, 1)
}

func TestPeopleWhoPassEachOtherKeepTheirIDsAtAnyRate(t *testing.T) {
	for _, fps := range []int{2, 3, 5, 10, 30} {
		s, r := newScene(t, "tracker", fps), rand.New(rand.NewPCG(1, 1))
		for s.clock.Played < 10*time.Second {
			if r.IntN(3) == 0 && s.clock.Played > time.Second {
				s.clock.Played += s.step * time.Duration(1+fps/4) // these frames are dropped
			}
			way := 140*s.clock.Played.Seconds() + r.NormFloat64() // at 2 frames/s, more than a box's width each time
			wantIDs(t, s.show(person(200+way, 500), person(1700-way, 510)), 1, 2)
		}
	}
}

func TestAWalkerWhoStopsOrTurnsKeepsTheID(t *testing.T) {
	for _, fps := range []int{1, 2, 5, 30} {
		s, x := newScene(t, "tracker", fps), 200.0
		for _, speed := range []float64{140, 0, 140, -140} {
			for range 3 * fps {
				x += speed / float64(fps)
				wantIDs(t, s.show(person(x, 500)), 1)
			}
		}
	}
}

func TestAFastObjectIsFollowed(t *testing.T) {
	for fps, speed := range map[int]float64{2: 250, 10: 400, 30: 900} {
		s := newScene(t, "tracker", fps)
		s.show()
		s.show(person(50, 500))
		for x := 50 + speed/float64(fps); x < 1800; x += speed / float64(fps) {
			wantIDs(t, s.show(person(x, 500)), 1)
		}
	}
}

func TestATrackIsKeptForATimeAndItsIDNeverComesAgain(t *testing.T) {
	for _, fps := range []int{2, 30} {
		s := newScene(t, "tracker: {keep: 2s}", fps)
		s.show(person(100, 500))
		for range 2 * fps {
			s.show()
		}
		wantIDs(t, s.show(person(100, 500)), 1)
		for range 2*fps + 1 {
			s.show()
		}
		wantIDs(t, s.last.Tracks)
		wantIDs(t, s.show(person(100, 500)))
		wantIDs(t, s.show(person(100, 500)), 2)
	}
}

func TestNoTrackOutlivesABreakInTheSource(t *testing.T) {
	for name, interrupt := range map[string]func(*scene){
		"a reconnect":            func(s *scene) { s.clock.Connection++ },
		"a new lap":              func(s *scene) { s.offset = -s.clock.Played },
		"a camera's clock ahead": func(s *scene) { s.offset = time.Hour },
		"a file's clock ahead":   func(s *scene) { s.clock.Played += 3 * time.Second },
		"another size":           func(s *scene) { s.width = 1280 },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "tracker", 10)
			for range 10 {
				wantIDs(t, s.show(person(100, 500)), 1)
			}
			interrupt(s)
			wantIDs(t, s.show(person(100, 500)), 2)
			wantIDs(t, s.show(person(100, 500)), 2)
			wantIDs(t, s.last.Tracks, 2)
		})
	}
}

func TestACameraWhoseClockStandsIsTrackedByArrival(t *testing.T) {
	s := newScene(t, "tracker", 2)
	for x := 100.0; x < 1000; x += 50 {
		s.offset -= s.step
		wantIDs(t, s.show(person(x, 500)), 1)
	}
}

func TestStillnessKeepsThoseWhoAreThereAndNoOthers(t *testing.T) {
	s, stays, leaves := newScene(t, "tracker", 5), person(400, 500), person(1500, 500)
	for x := 100.0; x <= 400; x += 30 {
		s.show(person(x, 500), leaves)
	}
	s.show(stays)
	wantIDs(t, s.heartbeat(stays), 1)
	wantIDs(t, s.heartbeat()) // the detector misses
	wantIDs(t, s.heartbeat(stays), 1)
	s.rest(time.Hour)
	s.show(person(380, 500), leaves)
	wantIDs(t, s.show(person(360, 500), leaves), 1, 3)
	for range 11 {
		s.heartbeat()
	}
	wantIDs(t, s.last.Tracks)
}

func TestWhatBelongsToABoxFollowsIt(t *testing.T) {
	it := plantest.Detected(1920, 1080, 0, []plan.Box{scored(person(100, 500), 0.2), person(900, 500)})
	it.Tensors = map[string]tensor.Tensor{"keypoints": tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 1, 3)}
	rows.Put(it.Tensors, "masks", [][]int32{{7}, {8, 9}})
	plantest.AfterNMS(t, "tracker")(it)
	keypoints, _ := tensor.Values[float32](it.Tensors["keypoints"])
	masks, _ := tensor.Values[int32](it.Tensors["masks"])
	if got := fmt.Sprint(keypoints, masks); got != "[4 5 6] [8 9]" {
		t.Errorf("it has left %s", got)
	}
}

func TestACrowdKeepsItsIDs(t *testing.T) {
	s := newScene(t, "tracker", 10)
	s.width = 4000
	owners, boxes, swaps := map[int64]int{}, 0, 0
	for _, frame := range plantest.Walkers(rand.New(rand.NewPCG(1, 1)), 60, 1080, 100, 10) {
		for i, id := range s.show(frame...) {
			who := slices.Index(frame, s.last.Boxes[i])
			if owner, isKnown := owners[id]; isKnown && owner != who {
				swaps++
			}
			owners[id] = who
			boxes++
		}
	}
	if len(owners) != 60 || boxes < 5950 || swaps > boxes/200 {
		t.Errorf("60 people have %d ids and %d boxes, of which %d went to another's track", len(owners), boxes, swaps)
	}
}

func TestHeapsOfOddBoxesAreBounded(t *testing.T) {
	r, nan, huge := rand.New(rand.NewPCG(1, 1)), float32(math.NaN()), float32(math.MaxFloat32)
	for name, corners := range map[string]func() [4]float32{
		"identical": func() [4]float32 { return [4]float32{10, 10, 50, 90} },
		"scattered": func() [4]float32 { return person(r.Float64()*1920, r.Float64()*1080).Corners },
		"degenerate": func() (c [4]float32) {
			for i := range c {
				c[i] = []float32{0, 5, 1080, nan, huge, -huge, float32(math.Inf(1))}[r.IntN(7)]
			}
			return c
		},
	} {
		s := newScene(t, "tracker, zones: {lines: {a: [[9, 0], [9, 99]]}, areas: {b: [[0, 0], [99, 0], [0, 99]]}}", 10)
		for range 2 {
			boxes := make([]plan.Box, 30000)
			for i := range boxes {
				boxes[i] = plan.Box{Corners: corners(), Score: 0.9}
			}
			ids := slices.Sorted(slices.Values(s.show(boxes...)))
			if len(ids) == 0 || len(s.last.Tracks) > track.MaxTracks || len(slices.Compact(ids)) != len(ids) {
				t.Errorf("%s: %d ids, of %d tracks", name, len(ids), len(s.last.Tracks))
			}
			leftOut := s.last.LeftOut.Untracked
			if leftOut < len(boxes)-track.MaxBoxes || leftOut > len(boxes)-len(ids) {
				t.Errorf("%s: %d boxes count as left out", name, leftOut)
			}
		}
	}
}

func TestCheckWarnsOfWhatCannotWork(t *testing.T) {
	for list, want := range map[string]string{
		"nms: boxes, tracker":                       "",
		"nms: {format: boxes, score: 0.5}, tracker": "nms leaves no boxes under tracker's high of 0.5",
		"nms: boxes, tracker, zones: {lines: {a: [[9, 0], [9, 900]], b: [[960, 0], [960, 9]]}}": "zone 2 of 2 lies outside",
	} {
		got := strings.Join(plantest.Bind(t, "[detect: m, "+list+"]", plantest.Format("rgb24", 640, 480), true).Advice, "")
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: the advice is %q", list, got)
		}
	}
}
