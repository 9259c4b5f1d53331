package skip

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/words"
)

// maxRefreshes with no keyframe between them show that a camera sends none.
const maxRefreshes = 3

var errIntraRefresh = failure.NewInherent(
	"it has intra refresh in place of keyframes, so keyframes_only finds none; turn one of them off")

// keyframes is the policy that decodes nothing else.
type keyframes struct {
	*FrameSkipper
	begun      bool // a keyframe has come
	lastCame   time.Time
	offered    time.Duration // the time played at the last that was decoded
	hasOffered bool
	refreshes  int
	leading    []packet // of the keyframe that is next
}

// choose holds a keyframe back only until it is known how many frames are shown before it.
func (k *keyframes) choose(ended bool) int {
	first := &k.held[0]
	if first.isKeyframe && first.opensFrame {
		if len(k.held) == 1 && !ended {
			return 0
		}
		if len(k.held) > 1 && k.held[1].completes && !k.held[1].Gap.Broken {
			first.Join(k.held[1].Packet)
			first.opensFrame = false
			k.held = slices.Delete(k.held, 1, 2)
		}
	}
	k.leading = nil
	if !first.isKeyframe || first.Resets {
		return 1
	}
	k.leading = leadingOf(k.held)
	count := 1 + len(k.leading)
	if ended || count < len(k.held) || count > 2*maxReordered || !k.track.Stored && !k.missesLeading(first) {
		return count
	}
	return 0
}

// missesLeading reports whether a camera's clock leaves room for more frames before a keyframe.
func (k *keyframes) missesLeading(keyframe *packet) bool {
	if !k.begun || k.reordered == 0 && k.decoder.Codec().Delay() == 0 {
		return false
	}
	times := []time.Duration{k.clock.PTS}
	for _, f := range k.queue {
		times = append(times, k.track.Time(f.stamp.Ticks))
	}
	for _, p := range k.held {
		times = append(times, k.track.Time(p.Pts()))
	}
	slices.Sort(times)
	shortest, longest := time.Duration(math.MaxInt64), time.Duration(0)
	for i := 1; i < len(times); i++ {
		step := times[i] - times[i-1]
		shortest, longest = min(shortest, step), max(longest, step)
	}
	if k.gops.step > 0 {
		shortest = min(shortest, k.track.Time(k.gops.step))
	}
	return keyframe.Pts() == av.NoTime || longest > shortest*3/2
}

// feed does not ask the gate to admit a packet, since damage cannot spread from one keyframe to the next.
func (k *keyframes) feed(p *packet) error {
	if p.IsDamaged() {
		if k.track.Live {
			k.interrupted = true
			k.passAll()
		}
		k.gate.CountDamage(p.Packet)
	}
	if p.isKeyframe && (!p.Is(av.Corrupt) || k.gate.KeepsDamaged()) {
		return k.takeKeyframe(p)
	}
	k.countBetween(p)
	if p.Is(av.Corrupt) {
		return nil
	}
	return cmp.Or(k.leaveOut(p), k.checkForKeyframes(p))
}

// countBetween leaves out of a file's count what precedes its first keyframe, as decoding does.
func (k *keyframes) countBetween(p *packet) {
	if k.track.Live && p.isShown() && (!k.begun || p.Is(av.Corrupt)) {
		k.gate.Drop(1)
	} else if k.begun {
		k.queueSkipped(p, true)
	}
	p.Mark(av.Hidden)
}

// checkForKeyframes fails a camera that has none. A file goes on, since it may have one further on.
func (k *keyframes) checkForKeyframes(p *packet) error {
	if p.recovers {
		k.refreshes++
	}
	switch {
	case k.track.Live && k.refreshes >= maxRefreshes:
		return errIntraRefresh
	case k.track.Live && k.begun && p.Arrival.Sub(k.lastCame) > k.options.MaxGOP:
		return failure.NewInherent("it has sent no keyframe for %s, and keyframes_only needs them; "+
			"turn off its intra refresh, or shorten its keyframe interval", words.Limit(k.options.MaxGOP))
	case p.recovers && k.refreshes == maxRefreshes:
		k.options.OnFewKeyframes(errIntraRefresh)
	}
	return nil
}

func (k *keyframes) takeKeyframe(p *packet) error {
	for i := range k.leading {
		k.countBetween(&k.leading[i])
	}
	k.passAll()
	f := k.frameOf(p)
	if !f.stamp.HasTime() && p.Dts() != av.NoTime { // as in AVI, it takes the time of the packet that would push it out
		later := float64(len(k.leading)+k.track.Delay()) * k.track.Period()
		f.stamp.Ticks = p.Dts() + int64(math.Round(later/float64(time.Second)/k.track.Tick()))
	}
	k.begun, k.lastCame, k.refreshes = true, p.Arrival, 0
	k.gate.Restart()
	if !p.isShown() {
		return k.leaveOut(p)
	}
	ahead := *k.clock
	ahead.Tick(f.stamp)
	if k.hasOffered && !k.interrupted && k.options.Due != nil && !k.options.Due(k.offered, ahead.Elapsed) {
		k.options.OnSkip(f.stamp, false)
		return k.leaveOut(p)
	}
	before := k.clock.Frames
	err := k.decodeKeyframe(p, f)
	came := k.clock.Frames > before
	k.interrupted = k.track.Live && (!came || k.gate.IsBroken())
	if came {
		k.offered, k.hasOffered = ahead.Elapsed, true
	}
	return err
}

func (k *keyframes) decodeKeyframe(p *packet, f queued) error {
	f.alone, f.serial = true, k.decoder.Serial+1
	k.queue.add(f)
	err := k.decodeAlone(p, func() bool { return len(k.queue) == 0 })
	if err == nil {
		k.queue = k.queue[:0] // in case it has given no frame
	}
	return err
}
