package chain

import (
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/stages/motion"
)

// gate returns the node that ends the frames of a still scene.
func (o *Output) gate() node {
	var gate *motion.Gate
	var connection int64
	return node{work: func(it *item) error {
		// A file that is opened again carries on where it was, unless it loops.
		startsAfresh := it.frame.Connection != connection && (it.frame.Live || o.owner.Settings.Loop)
		if gate == nil || startsAfresh {
			gate = &motion.Gate{Settings: *o.Motion}
			connection = it.frame.Connection
		}
		var sketch *motion.Sketch
		err := o.try(it, func() (err error) {
			sketch, err = it.frame.Sketch()
			return err
		})
		if err != nil {
			return err
		}
		if it.frame.Live && o.Meter.IsHeldUp() {
			gate.Open()
		}
		if !gate.Passes(sketch, it.frame.Played) {
			return meter.Motion
		}
		return nil
	}}
}
