package filter

import "github.com/streamd-io/streamd/ingest/av"

// minSide leaves yadif the three rows and columns that it needs, in planes of a quarter of the size too.
const minSide = 12

// yadif gets each frame between its neighbours, and works only on the middle one of each three. bwdif would not do:
// it treats the first frame that it gets unlike the others.
const yadif = "[in0]yadif=mode=send_frame:deint=interlaced:enable='eq(mod(n,3),2)'[out]"

// deinterlace has a frame stand in for a neighbour that it lacks, as yadif does at the ends of a video.
func (c *Chain) deinterlace(f av.Frame, n Neighbours) error {
	if !c.deinterlacer.Takes(f) {
		if err := c.deinterlacer.Build(yadif, f); err != nil {
			return err
		}
	}
	usable := func(neighbour av.Frame) av.Frame {
		if neighbour.Frame == nil || !neighbour.IsLike(f) {
			return f
		}
		return neighbour
	}
	return c.deinterlacer.Run(f, usable(n.Before), f, usable(n.After))
}
