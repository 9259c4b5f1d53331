package pipeline

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/pipeline/chain"
)

// A filter graph can only be run from its start. One that has played for longer stands in for a camera.
const maxGenerated = 5 * time.Minute

// Bookmark is how far a file has been published. It is part of a stored format.
type Bookmark struct {
	Outputs map[string]chain.Position `json:"outputs,omitempty"` // by label
	// Keyframe is the last from which a successor gets all the frames that it needs, if the file has any such.
	Keyframe *ingest.Keyframe `json:"keyframe,omitempty"`
	// Lap is the length of a file that loops, once that is known.
	Lap time.Duration `json:"lap_ns,omitempty"`
	// Damaged means that only decoding tells how many frames come before the positions.
	Damaged bool `json:"damaged,omitempty"`
	Ended   bool `json:"ended,omitempty"`
}

// reading is what the feeder has learnt of the source, for other goroutines.
type reading struct {
	isLive, isDamaged, hasEnded atomic.Bool
	lap                         atomic.Int64
	keyframes                   keyframes
}

// Resume has a file carry on after a bookmark, or stay ended. It must come before Run, if only with an empty one,
// for Bookmark to be of use.
func (s *Stream) Resume(b Bookmark) {
	s.reading.isDamaged.Store(b.Damaged)
	s.reading.hasEnded.Store(b.Ended)
	s.reading.lap.Store(int64(b.Lap))
	s.keepsBookmark = true
	if len(b.Outputs) == 0 {
		return
	}
	s.resumedFrom = b.Keyframe
	if b.Keyframe != nil {
		s.reading.keyframes.add(*b.Keyframe)
	}
	var furthest chain.Position
	for _, p := range b.Outputs {
		if p.Played >= furthest.Played {
			furthest = p
		}
	}
	for _, o := range s.outputs {
		p, isKnown := b.Outputs[o.Label()]
		if !isKnown {
			p = chain.Position{Next: furthest.Next, Played: furthest.Played}
			p.Motion.Passed, p.Motion.ClocksFrom = p.Played, p.Played
		}
		o.Resume(p)
		s.resumed = append(s.resumed, p)
	}
}

// Bookmark returns where a successor would carry on. It is false for a source that has no such place, as a camera.
func (s *Stream) Bookmark() (b Bookmark, isFile bool) {
	b.Ended = s.reading.hasEnded.Load()
	b.Outputs = map[string]chain.Position{}
	played, needed := time.Duration(0), time.Duration(math.MaxInt64)
	for _, o := range s.outputs {
		// Or else the successor would go through every lap since the failure.
		if p := o.Position(); !s.settings.Loop || o.Err() == nil {
			b.Outputs[o.Label()] = p
			played, needed = max(played, p.Played), min(needed, firstNeeded(o, p))
		}
	}
	if s.settings.Deinterlace { // that frame is made from the one before it too
		needed--
	}
	b.Keyframe = s.reading.keyframes.latest(needed)
	b.Lap, b.Damaged = time.Duration(s.reading.lap.Load()), s.reading.isDamaged.Load()
	isEndless := s.settings.Location.Kind == location.Generated && b.Lap == 0 && played > maxGenerated
	switch {
	case b.Ended:
		return Bookmark{Ended: true}, true
	case isEndless || s.reading.isLive.Load():
		return Bookmark{}, false
	default:
		return b, true
	}
}

// AwaitReaders reports whether the clients that a file waits for get all that it has published before ctx ends.
func (s *Stream) AwaitReaders(ctx context.Context) bool {
	return !slices.ContainsFunc(s.outputs, func(o *chain.Output) bool { return !o.AwaitReaders(ctx) })
}

// HasLeftReaders reports whether the stream has stopped before those clients had it all.
func (s *Stream) HasLeftReaders() bool {
	return slices.ContainsFunc(s.outputs, (*chain.Output).HasLeftReaders)
}

// resume makes a source leave out what a predecessor has published. What it cannot jump over, it reads and
// does not decode.
func (f *feeder) resume(options *ingest.Options) {
	needed := time.Duration(math.MaxInt64)
	for i, p := range f.resumed {
		needed = min(needed, firstNeeded(f.outputs[i], p))
	}
	if lap := time.Duration(f.reading.lap.Load()); lap > 0 {
		options.Played = needed / lap * lap
	}
	if from := f.resumedFrom; from != nil && from.Played > options.Played && from.Played <= needed {
		options.From = from
	}
	options.Unpaced = f.isCatchingUp
	if f.reading.isDamaged.Load() {
		return
	}
	isDue := options.Due
	options.Due = func(before, played time.Duration) bool {
		for i, o := range f.outputs {
			if f.needs(i, played) && (isDue == nil || o.IsDue(before, played)) {
				return true
			}
		}
		return false
	}
}

// firstNeeded returns the time played from which an output needs frames to carry on after a position.
func firstNeeded(o *chain.Output, p chain.Position) time.Duration {
	needed := p.Played
	if p.Clip.Needs(needed) {
		needed = p.Clip.Played
	}
	if o.Motion == nil {
		return needed
	}
	return max(min(needed, p.Motion.Passed, p.Motion.ClocksFrom), 0)
}

// needs reports whether an output has a use for a frame that is due. That of its position tells which 1/fps is over.
func (f *feeder) needs(output int, played time.Duration) bool {
	if f.resumed == nil || f.isLive() {
		return true
	}
	p := f.resumed[output]
	return played >= p.Played || p.Clip.Needs(played) || f.outputs[output].Motion != nil && p.Motion.Needs(played)
}

// isPublished reports whether a predecessor has done an output's work on the frame that is being fed.
func (f *feeder) isPublished(output int, index int64) bool {
	return f.resumed != nil && !f.isLive() && f.resumed[output].Covers(index, f.played)
}

// isCatchingUp reports whether every frame so far was a predecessor's, which are neither counted nor paced.
func (f *feeder) isCatchingUp() bool { return f.resumed != nil && !f.hasCaughtUp && !f.isLive() }

// noteReading must come before a frame is offered, so that a bookmark never has a position without what it takes.
func (f *feeder) noteReading() {
	f.reading.isLive.Store(f.isLive())
	if f.source.HasFaults() {
		f.reading.isDamaged.Store(true)
	}
	if lap := f.source.Lap(); lap > 0 {
		f.reading.lap.Store(int64(lap))
	}
}
