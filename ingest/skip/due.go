package skip

import (
	"slices"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

// Packets are held back only so far, to see whether any frame needs them.
const (
	maxHeldPackets = 1024
	maxHeldBytes   = 32 << 20
	// maxHold is how long before a camera's next keyframe. If that does not come, they are all decoded at once.
	maxHold = 10 * time.Second
)

// dueFrames is the policy that decodes the frames that are due, and those that they refer to.
type dueFrames struct {
	*FrameSkipper
	future    reorderQueue // the memory of markDue
	cut       bool         // a frame that others refer to has been left out since the last start
	resumedAt *Place
}

// choose also marks the packets that can be left out.
func (d *dueFrames) choose(ended bool) int {
	if !d.gate.IsSteady() || d.misjudged || d.held[0].Odd {
		return 1
	}
	end, seen, isWhole := d.heldGOP(ended)
	isFull := len(d.held) >= maxHeldPackets || d.heldBytes >= maxHeldBytes
	looksAhead := d.track.Stored && !d.track.IntraOnly
	if looksAhead && !isWhole && !isFull {
		return 0
	}
	newest, isRegular := d.markDue(d.held[:seen])
	if !isRegular {
		return end
	}
	needed := 0 // those from here on are needed by no frame that is due
	for i := range seen {
		if d.held[i].due && i != end {
			needed = min(i+1, end)
		}
	}
	count := end
	switch awaited := slices.IndexFunc(d.queue, func(f queued) bool { return !f.skipped && f.due }); {
	case awaited >= 0 && !d.track.Stored: // only the frames that are shown after it push it out
		first := &d.held[0]
		threads, _ := d.decoder.Codec().Threads()
		first.skip = first.Disposable && !first.due && threads == 1 && first.Place.Compare(d.queue[awaited].place) < 0
		return 1
	case isWhole:
	case looksAhead: // the order of the last ones is still open
		count, needed = (end+1)/2, end
	case isFull || d.track.IntraOnly || d.expectsDue(newest):
		needed = end
	default:
		count = needed
	}
	for i := range count {
		p := &d.held[i]
		p.skip = !p.due && (p.Disposable || i >= needed)
	}
	return count
}

// heldGOP returns where the first GOP among the held packets ends, and where those end that may refer to it.
func (d *dueFrames) heldGOP(ended bool) (end, seen int, isWhole bool) {
	end = 1
	for end < len(d.held) && !d.held[end].Starts {
		end++
	}
	if end == len(d.held) {
		return end, end, ended
	}
	seen = end + 1 + len(leadingOf(d.held[end:]))
	isInOrder := !d.track.Stored && d.decoder.Codec().Delay() == 0
	return end, seen, ended || seen < len(d.held) || d.held[end].Resets || isInOrder
}

// markDue finds the packets whose frames may be wanted. A frame that is still to come can only make fewer of them so.
// It returns the time played at the last, and false if only decoding can tell their order and times.
func (d *dueFrames) markDue(packets []packet) (newest time.Duration, isRegular bool) {
	delay := d.decoder.Codec().Delay()
	if d.track.Clockless && delay > 0 && !d.track.Stored { // each time depends on all the frames before it
		return 0, false
	}
	d.future = append(d.future[:0], d.queue...)
	for i := range packets {
		p := &packets[i]
		p.due = false
		f := d.frameOf(p)
		f.serial = -int64(i) - 1
		if p.Odd || p.Seam || p.IsDamaged() || p.isShown() && d.future.add(f) > delay {
			return 0, false
		}
	}
	ahead := *d.clock
	for _, f := range d.future {
		before := ahead.Timeline
		ahead.Tick(f.stamp)
		if ahead.PTS <= before.PTS || !f.stamp.HasTime() && !d.track.Clockless {
			return 0, false
		}
		if f.serial < 0 {
			packets[-f.serial-1].due = d.options.Due(before.Elapsed, ahead.Elapsed)
		}
	}
	return ahead.Elapsed, true
}

// expectsDue reports whether a frame of this GOP is likely to be wanted yet. Its packets are then decoded as they come,
// since catching up would make that frame late.
func (d *dueFrames) expectsDue(newest time.Duration) bool {
	g := &d.gops
	left := d.track.Time(g.keyframe + slices.Max(g.lengths[:]) - g.newest)
	if g.frames == 0 || left <= 0 || left > maxHold {
		return true
	}
	return d.options.Due(newest, newest+max(left-d.track.Time(g.step)*3/4, 0))
}

func (d *dueFrames) feed(p *packet) error {
	if admitted, err := d.gate.Admit(p.Packet, d.flush); !admitted {
		return err
	}
	if p.skip {
		return d.skip(p)
	}
	if d.cut && p.CanStart() {
		if !p.Resets || p.Codec == nal.H265 { // whose keyframes may discard what is still to be shown
			if err := d.drain(); err != nil {
				return err
			}
		}
		d.gate.Resume()
		d.cut, d.resumedAt = false, new(p.Place)
	}
	if d.resumedAt != nil && p.Place.gop == d.resumedAt.gop && p.Place.order < d.resumedAt.order {
		// This frame of an open GOP refers to frames that were left out. H.264 counts it even so.
		d.queueSkipped(p, false)
		if p.Disposable || p.Codec != nal.H264 {
			return d.leaveOut(p)
		}
		p.Mark(av.Hidden)
	}
	if p.isShown() {
		f := d.frameOf(p)
		f.serial++
		d.queue.add(f)
	}
	return d.gate.Send(p.Packet)
}

func (d *dueFrames) skip(p *packet) error {
	d.cut = d.cut || !p.Disposable
	d.queueSkipped(p, false)
	if d.cut && len(d.queue) >= maxQueued/2 && !d.queue[0].skipped { // nothing is coming that would push it out
		if err := d.drain(); err != nil {
			return err
		}
	}
	return d.leaveOut(p)
}

// gopPredictor foretells a camera's next keyframe from its last ones. It goes by the ticks of the camera's clock.
type gopPredictor struct {
	keyframe, newest int64
	frames           int64    // since that keyframe, and 0 before the first
	lengths          [3]int64 // of the last GOPs
	step             int64
}

func (g *gopPredictor) note(p *packet) {
	switch pts := p.Pts(); {
	case pts == av.NoTime || p.Gap.Broken:
		g.frames = 0
	case p.Starts:
		if g.frames > 0 {
			g.lengths = [...]int64{pts - g.keyframe, g.lengths[0], g.lengths[1]}
			g.step = g.lengths[0] / g.frames
		}
		g.keyframe, g.newest, g.frames = pts, pts, 1
	case g.frames > 0:
		g.newest = max(g.newest, pts)
		g.frames++
	}
}
