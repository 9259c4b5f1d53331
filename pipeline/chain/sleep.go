package chain

import (
	"slices"
	"time"

	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/stages/motion"
)

// IsQuiet reports whether the output's gate can do without the frames after a time played, until one shows a change.
// Like the other methods here, it is for the goroutine that offers frames.
func (o *Output) IsQuiet(played time.Duration) bool {
	if o.IsOver() {
		return true
	}
	g := o.gate.motion
	return g != nil && g.MaySleep(played) && !o.Meter.IsHeldUp()
}

// HasLiveTrack reports whether its tracker had one after the last frame that it saw.
func (o *Output) HasLiveTrack() bool { return o.hasTracks.Load() && !o.IsOver() }

// Tracks reports whether its pipeline has a tracker, so that a frame under way may yet keep it awake.
func (o *Output) Tracks() bool {
	return slices.ContainsFunc(o.Pipeline.Later, func(stage stages.Named) bool {
		_, gives := stage.Signature()
		return gives&stages.Tracks != 0
	})
}

// SeesChange reports whether its gate would take a frame for a change.
func (o *Output) SeesChange(s *motion.Sketch) bool { return !o.IsOver() && o.gate.motion.SeesChange(s) }

// Skip tells its gate of a still frame that has not been decoded.
func (o *Output) Skip() {
	if g := o.gate.motion; g != nil {
		g.Skip()
	}
}
