package rtsp

import "github.com/streamd-io/streamd/ingest/av"

// output hands frames on, and keeps what the camera's clock says of them. Times are of the RTP clock, unwrapped.
type output struct {
	offer func(*av.Packet)
	gap   av.Gap // since the last frame that was offered

	now           int64 // of the packet at hand
	began, latest int64 // of the last picture's first packet, and of its last
	pictures      int   // that have begun
	period        int64 // the last step from frame to frame, other than 0
	steady        int   // steps in a row that were alike
	reorders      bool  // the clock has stepped back, as it does for B-frames
	skipped       bool  // packets are missing since the last picture began

	refusals int // frames in a row that could not be put together
	hasKey   bool
}

// begin says that the packet at hand has the first that came of a picture.
func (o *output) begin() {
	if step := o.now - o.began; o.pictures > 0 && !o.skipped {
		o.steady++
		if !o.isPeriod(step) {
			o.steady = 0
		}
		if step != 0 {
			o.period = abs(step)
		}
		o.reorders = o.reorders || step < 0
	}
	o.began, o.latest, o.skipped = o.now, o.now, false
	o.pictures++
}

func abs(n int64) int64 { return max(n, -n) }

func (o *output) isPeriod(step int64) bool { return step > 0 && abs(step-o.period) <= o.period/8 }

func (o *output) isSteady() bool { return o.steady >= 2 && !o.reorders }

// hasMovedOn reports whether the packet at hand seems to be of another frame than the last.
func (o *output) hasMovedOn() bool { return abs(o.now-o.latest) > o.period/2 }

// hasSurelyMovedOn leaves room for a camera that stamps each packet as it sends it.
func (o *output) hasSurelyMovedOn() bool { return o.isSteady() && abs(o.now-o.latest) > o.period*3/4 }

// isNextFrame reports whether the clock leaves no room for a frame before the packet at hand.
func (o *output) isNextFrame() bool { return o.isSteady() && o.isPeriod(o.now-o.began) }

// isOverdue reports whether it leaves room for one.
func (o *output) isOverdue() bool { return o.isSteady() && o.now-o.began > o.period*3/2 }

// skip notes missing packets. Nothing tells how many whole frames they held, but the clock gives a good guess.
func (o *output) skip(missing int) {
	o.gap.Broken, o.skipped, o.refusals = true, true, 0
	if o.period > 0 {
		o.gap.Lost += min(max((o.now-o.began+o.period/2)/o.period-1, 0), int64(missing))
	}
}

// drop counts a frame that did not come whole.
func (o *output) drop() { o.gap.Add(av.Gap{Broken: true, Lost: 1}) }

// deliver offers the picture that began last.
func (o *output) deliver(codec string, frame []byte, isKey, isCorrupt bool) {
	p := av.NewPacket(codec, frame)
	p.SetPts(o.began)
	if isKey {
		p.Mark(av.Key)
	}
	if isCorrupt {
		p.Mark(av.Corrupt)
	}
	p.Gap, o.gap = o.gap, av.Gap{}
	o.refusals, o.hasKey = 0, o.hasKey || isKey
	o.offer(p)
}
