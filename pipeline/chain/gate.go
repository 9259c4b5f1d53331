package chain

import (
	"time"

	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/stages/motion"
)

// gate ends the frames of a still scene. It runs on the goroutine that offers them.
type gate struct {
	output     *Output
	motion     *motion.Gate
	connection int64
	// judged is the time played at the last frame, and still is how much of all that time has shown no change.
	judged, still time.Duration
}

// sketch also starts afresh with a new connection. A file that is opened again carries on, unless it loops.
func (g *gate) sketch(it *item) (sketch *motion.Sketch, err error) {
	o := g.output
	startsAfresh := it.frame.Connection != g.connection && (it.frame.Live || o.owner.Settings.Loop)
	if g.motion == nil || startsAfresh {
		g.motion = &motion.Gate{Settings: *o.Motion}
		g.connection = it.frame.Connection
	}
	err = o.try(it, func() (err error) {
		sketch, err = it.frame.Sketch()
		return err
	})
	return sketch, err
}

func (g *gate) judge(it *item) error {
	sketch, err := g.sketch(it)
	if err != nil {
		return err
	}
	if it.frame.Live && g.output.Meter.IsHeldUp() {
		g.motion.Open()
	}
	passes := g.motion.Passes(sketch, it.frame.Played)
	if g.motion.IsStill() {
		g.still += max(it.frame.Played-g.judged, 0)
	}
	g.judged, it.Clock.Still = it.frame.Played, g.still
	it.position.Motion = g.motion.Memory()
	if !passes {
		return meter.Motion
	}
	return nil
}

// replay leaves a device that keeps failing to the first frame that is judged.
func (g *gate) replay(frame Frame, memory motion.Memory) {
	if sketch, err := g.sketch(&item{frame: frame, output: g.output}); err == nil {
		g.motion.Replay(sketch, frame.Played, memory)
		g.judged = frame.Played
	}
}
