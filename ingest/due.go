package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"slices"
	"time"
)

// maxHold is how long before its next keyframe a camera's packets may be held back. If that does not come, they are all decoded at once.
const maxHold = 10 * time.Second

// markDue finds the packets whose frames may be wanted. A frame that is still to come can only make fewer of them so.
// It returns the time played at the last, and false if only decoding can tell their order and times.
func (p *playback) markDue(packets []*packet) (newest time.Duration, isRegular bool) {
	delay := int(p.decoder.has_b_frames)
	if p.track.clockless && delay > 0 && !p.track.stored { // each time depends on all the frames before it
		return 0, false
	}
	p.future = append(p.future[:0], p.lineup...)
	for i, in := range packets {
		in.due = false
		t := p.turnOf(in)
		t.serial = -int64(i) - 1
		if in.odd || in.seam || in.broken || in.isCorrupt() || in.isShown() && p.future.add(t) > delay {
			return 0, false
		}
	}
	ahead := p.forecast()
	newest = p.timeline.elapsed
	for _, t := range p.future {
		elapsed, isSteady := ahead.next(t.stamp)
		if !isSteady || !t.isStamped() && !p.track.clockless {
			return 0, false
		}
		if t.serial < 0 {
			packets[-t.serial-1].due = p.options.Due(newest, elapsed)
		}
		newest = elapsed
	}
	return newest, true
}

// rhythm foretells a camera's next keyframe from its last ones. It goes by the ticks of the camera's clock.
type rhythm struct {
	keyframe, newest int64
	frames           int64    // since that keyframe, and 0 before the first
	lengths          [3]int64 // of the last GOPs
	step             int64
}

func (r *rhythm) note(in *packet) {
	switch pts := int64(in.pts); {
	case in.pts == C.AV_NOPTS_VALUE || in.broken:
		r.frames = 0
	case in.starts:
		if r.frames > 0 {
			r.lengths = [...]int64{pts - r.keyframe, r.lengths[0], r.lengths[1]}
			r.step = r.lengths[0] / r.frames
		}
		r.keyframe, r.newest, r.frames = pts, pts, 1
	case r.frames > 0:
		r.newest, r.frames = max(r.newest, pts), r.frames+1
	}
}

// expectsDue reports whether a frame of this GOP is likely to be wanted yet. Its packets are then decoded as they come,
// since catching up would make that frame late.
func (p *playback) expectsDue(newest time.Duration) bool {
	r := &p.rhythm
	left := p.track.nanoseconds(r.keyframe + slices.Max(r.lengths[:]) - r.newest)
	return r.frames == 0 || left <= 0 || left > maxHold || p.options.Due(newest, newest+max(left-p.track.nanoseconds(r.step)*3/4, 0))
}
