package pipeline

import (
	"slices"

	"github.com/streamd-io/streamd/stages/motion"
	"github.com/streamd-io/streamd/tensor"
)

// gates are those of an attempt's outputs. They share one sketch of each frame.
type gates struct {
	byChain  map[*chain]*motion.Gate
	sketch   motion.Sketch
	download motion.Download
}

func newGates(chains []*chain, download motion.Download) gates {
	g := gates{byChain: map[*chain]*motion.Gate{}, download: download}
	for _, c := range chains {
		if c.Motion != nil {
			g.byChain[c] = &motion.Gate{Settings: *c.Motion}
		}
	}
	return g
}

// hasGate also means that a chain must see the frames that it has had before its file was read again, to decide on the next ones as it would have.
func (g *gates) hasGate(c *chain) bool { return g.byChain[c] != nil }

// leaveOutStill takes from the takers those for which a frame shows nothing new.
func (a *attempt) leaveOutStill(frame *tensor.Frame, live bool) error {
	if !slices.ContainsFunc(a.takers, a.hasGate) {
		return nil
	}
	if err := a.sketch.Draw(frame, a.download); err != nil {
		return err
	}
	a.takers = slices.DeleteFunc(a.takers, func(c *chain) bool {
		gate := a.byChain[c]
		if gate == nil {
			return false
		}
		if live && c.drops.isHeldUp() {
			gate.Open()
		}
		isStill := !gate.Passes(&a.sketch, a.elapsed)
		if isStill {
			a.spare(c, dropMotion)
		}
		return isStill || !a.awaits(c)
	})
	return nil
}
