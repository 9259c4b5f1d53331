package stages

import (
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages/track"
	"github.com/streamd-io/streamd/tensor"
)

// maxClockError is how far a source's own time may part from the time played in one step. More is a jump or a new lap.
const maxClockError = 200 * time.Millisecond

type tracker struct{ track.Settings }

func newTracker() stage { return &tracker{track.Settings{High: 0.5, Birth: 0.6, Keep: time.Second}} }

func (*tracker) meaning() string {
	return "[Follows](tracking.md) each object from frame to frame, and adds the tensor `ids`. It passes on only the " +
		"boxes of confirmed tracks, unchanged. It matches boxes as ByteTrack does, with a Kalman filter that goes by " +
		"the frames' times."
}

func (*tracker) Signature() (takes, gives Data) { return Boxes, Boxes | Tracks }

func (s *tracker) Summary() string {
	return fmt.Sprintf("starts a track at a score of %g, and keeps it for %s", max(s.Birth, s.High), s.Keep)
}

func (s *tracker) advise(before []Named, _ tensor.Format) (advice []string) {
	for _, earlier := range before {
		if picker, is := earlier.Later.(*nms); is && picker.Score >= s.High {
			advice = append(advice, fmt.Sprintf("nms leaves no boxes under tracker's high of %g, "+
				"which would follow an object that is partly hidden; lower its score to 0.1", s.High))
		}
	}
	return advice
}

func (s *tracker) Start(plan.Executor) func(*Item) error {
	follower := &tracking{Tracker: track.Tracker{Settings: s.Settings}}
	follower.refusals.Interval, follower.gaps.Interval = time.Minute, time.Hour
	return follower.process
}

// tracking is the stage's state for one output.
type tracking struct {
	track.Tracker
	clock  Clock         // of the last frame
	sample tensor.Sample // likewise

	longSteps      int // in a row, that no track outlives
	refusals, gaps rate.Sometimes
}

func (t *tracking) process(it *Item) error {
	step, refused := t.stepTo(it), t.Refused
	ids := t.Update(it.Boxes, step)
	places, kept := make([]int, 0, len(ids)), ids[:0]
	for place, id := range ids {
		if id != 0 {
			places, kept = append(places, place), append(kept, id)
		}
	}
	it.Keep(places)
	it.Tensors["ids"] = tensor.Of(kept, len(kept))
	it.Tracks = t.IDs()
	it.LeftOut.Untracked = int(t.Refused - refused)
	t.warn(step, t.Refused > refused)
	return nil
}

// stepTo goes by the time played, which is the source's own wherever that runs evenly.
func (t *tracking) stepTo(it *Item) track.Step {
	sample := it.Samples[0]
	played, own := it.Clock.Played-t.clock.Played, time.Duration(sample.PTS-t.sample.PTS)
	still := it.Clock.Still - t.clock.Still
	hasJumped := played < 0 || own != 0 && (own-played).Abs() > maxClockError // some cameras' clocks stand
	isResized := sample.Width != t.sample.Width || sample.Height != t.sample.Height
	isCut := hasJumped || isResized || it.Clock.Connection != t.clock.Connection
	t.clock, t.sample = it.Clock, sample
	return track.Step{Moving: played - still, Still: still, Cut: isCut, Frame: frameSize(it)}
}

func frameSize(it *Item) [2]float64 {
	return [2]float64{float64(it.Samples[0].Width), float64(it.Samples[0].Height)}
}

func (t *tracking) warn(step track.Step, hasRefused bool) {
	if hasRefused {
		t.refusals.Do(func() {
			slog.Warn("the tracker is full, so boxes are left out", "stream", t.sample.Stream,
				"boxes", t.Refused, "max_tracks", track.MaxTracks, "max_boxes", track.MaxBoxes)
		})
	}
	t.longSteps++
	if step.Moving <= t.LongestStep() {
		t.longSteps = 0
	}
	if t.longSteps >= 3 {
		t.gaps.Do(func() {
			slog.Warn("frames are further apart than the tracker's keep, so each gets new ids; raise keep",
				"stream", t.sample.Stream, "apart", step.Moving, "keep", t.Keep)
		})
	}
}

// checkRepeats records a mistake at a second tracker or zones, whose ids or names would clash with the first's.
func checkRepeats(entries []entry) bool {
	seen := map[string]bool{}
	for _, next := range entries {
		switch next.stage.(type) {
		case *tracker, *zones:
			if seen[next.name] {
				next.node.Errorf("a pipeline has only one %s stage; join this one to the first", strict.Own(next.name))
				return false
			}
			seen[next.name] = true
		}
	}
	return true
}
