package config

import (
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/strict"
)

// Expect is what a sound stream does. Nothing is expected of a nil field.
type Expect struct {
	MinFPS    *float64       `key:"min_fps" range:"0.001 10000" doc:"The least rate of messages, of each output whose fps allows it."`
	MaxAge    *time.Duration `key:"max_age" doc:"How long after its arrival a frame may be published, or how long the next may be overdue."`
	MaxFrozen *time.Duration `key:"max_frozen" doc:"How long the picture may stay the same."`
	MaxBlack  *time.Duration `key:"max_black" doc:"How long it may be black."`
}

// Allows reports whether an output's fps lets it reach a rate.
func (o *Output) Allows(rate float64) bool { return o.FPS == nil || *o.FPS >= rate }

// checkExpect finds what could never be met, or never be seen.
func (s *Stream) checkExpect(at strict.Node) {
	if rate := s.Expect.MinFPS; rate != nil && !slices.ContainsFunc(s.Outputs, func(o Output) bool { return o.Allows(*rate) }) {
		at.Errorf("the stream %q cannot meet a min_fps of %g, since its fps is lower; raise that, or set its expect.min_fps lower or to null", s.Name, *rate)
	}
	if s.Expect.MaxFrozen != nil && !slices.ContainsFunc(s.Outputs, func(o Output) bool { return o.Pipeline == nil || !o.Pipeline.IsRandom() }) {
		at.Errorf("random stages would hide a frozen picture of the stream %q; add an output with none, or set its expect.max_frozen to null", s.Name)
	}
}
