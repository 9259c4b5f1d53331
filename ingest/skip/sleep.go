package skip

import (
	"slices"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

// A sleeping camera holds only so many packets, and for so long. As many may come while it catches up.
const (
	maxSleptPackets = 500
	maxSleep        = 30 * time.Second
)

// Watcher tells when a scene is so still that only its keyframes need decoding.
type Watcher interface {
	// MaySleep reports whether the frames after a time played may be held back.
	MaySleep(played time.Duration) bool
	// OnHold hears of each frame that is.
	OnHold()
	// IsStill reports whether a keyframe shows no change, so that the frames before it are to be skipped.
	// It does not take the frame over.
	IsStill(av.Frame) (bool, error)
	// OnWake hears that the held frames are about to be decoded, and when the first of them arrived.
	OnWake(oldest time.Time)
}

// sleeper stands before a policy. In a still scene it holds each GOP back, and looks at the keyframe after it. That
// costs the decoder its references, so to wake is to decode the GOP again from its own keyframe.
type sleeper struct {
	*FrameSkipper
	// start has hidden copies of the last keyframe, and of the packets shown before it that a decoder must count.
	start    []packet
	played   time.Duration // at that keyframe
	hasSets  bool          // it has parameter sets, so it undoes those that come later
	isAsleep bool

	slept      []packet // that follow the start
	sleptBytes int
	next       int // the place of the next keyframe among them, or -1

	gopPackets int  // since the last keyframe
	isUnfit    bool // they could not all have been held
}

// offer takes a packet over.
func (z *sleeper) offer(p packet) error {
	isWorthIt := z.gopPackets > 1 && !z.isUnfit // the next GOP is likely to be like the last
	if p.isKeyframe {
		z.gopPackets, z.isUnfit = 0, false
	}
	z.gopPackets++
	z.isUnfit = z.isUnfit || p.Odd || p.recovers || z.gopPackets >= z.mostPackets()
	var err error
	switch {
	case z.isAsleep:
		return z.hold(p)
	case p.isKeyframe && isWorthIt && z.isPlain(&p):
		z.startAt(&p)
	case len(z.start) == 0:
	case p.isKeyframe || !z.isPlain(&p):
		z.forgetStart()
	case z.leads(&p):
		z.keepLeading(&p)
	default:
		err = z.fallAsleep()
	}
	if err != nil {
		z.held = append(z.held, p) // to be counted and freed
		return err
	}
	if z.isAsleep {
		return z.hold(p)
	}
	return z.enqueue(p)
}

func (z *sleeper) mostPackets() int {
	if z.track.Live {
		return maxSleptPackets
	}
	return maxHeldPackets
}

// isPlain reports whether a packet's frame can be counted and timed without decoding it.
func (z *sleeper) isPlain(p *packet) bool {
	isTimed := z.frameOf(p).stamp.HasTime() || !p.isShown()
	if z.track.Clockless {
		isTimed = z.track.Stored || z.decoder.Codec().Delay() == 0
	}
	return isTimed && !p.Odd && !p.Seam && !p.IsDamaged() && !p.recovers && !p.ChangesDecoder()
}

func (z *sleeper) leads(p *packet) bool { return p.Place.Compare(z.start[0].Place) < 0 }

func (z *sleeper) startAt(keyframe *packet) {
	z.forgetStart()
	ahead := *z.clock
	ahead.Tick(z.frameOf(keyframe).stamp)
	z.played, z.hasSets = ahead.Elapsed, keyframe.Packet.Role(z.track.NewReader()).Informs
	z.keep(keyframe)
}

// keepLeading is for a frame of an open GOP that refers to the GOP before. H.264 counts it even so.
func (z *sleeper) keepLeading(p *packet) {
	if p.Codec == nal.H264 && !p.Disposable && len(z.start) <= maxReordered {
		z.keep(p)
	}
}

func (z *sleeper) keep(p *packet) {
	hidden := packet{Packet: p.Copy(), Header: p.Header}
	hidden.Mark(av.Hidden)
	z.start = append(z.start, hidden)
}

func (z *sleeper) forgetStart() { z.start = free(z.start) }

func (z *sleeper) maySleep() bool {
	return z.gate.IsSteady() && !z.misjudged && z.options.Watcher.MaySleep(z.played)
}

// fallAsleep does so if it may, once every frame up to the start has been judged.
func (z *sleeper) fallAsleep() error {
	if !z.maySleep() {
		z.forgetStart()
		return nil
	}
	z.isAsleep, z.next = true, -1
	return z.finish()
}

// hold takes a packet over, and settles its GOP once the frames that are shown before the next keyframe have come.
func (z *sleeper) hold(p packet) error {
	z.slept = append(z.slept, p)
	z.sleptBytes += p.Size()
	if z.isFull() {
		z.isUnfit = true
		return z.wake()
	}
	if !z.isPlain(&p) || p.Informs && !z.hasSets || z.leads(&p) || !z.maySleep() {
		return z.wake()
	}
	if p.isShown() {
		z.options.Watcher.OnHold()
	}
	if z.next < 0 && p.isKeyframe {
		z.next = len(z.slept) - 1
	}
	if z.next < 0 {
		return nil
	}
	end := z.next + 1 + len(leadingOf(z.slept[z.next:]))
	isInOrder := !z.track.Stored && z.decoder.Codec().Delay() == 0
	if end < len(z.slept) || z.slept[z.next].Resets || isInOrder {
		return z.settle(end)
	}
	return nil
}

func (z *sleeper) isFull() bool {
	isTooLong := z.track.Live && z.slept[len(z.slept)-1].Arrival.Sub(z.slept[0].Arrival) > maxSleep
	return isTooLong || len(z.slept) >= z.mostPackets() || z.sleptBytes >= maxHeldBytes
}

// wake gives the policy all that is held.
func (z *sleeper) wake() error {
	if !z.isAsleep {
		z.forgetStart()
		return nil
	}
	oldest := time.Now() // none is held just after a still keyframe
	if len(z.slept) > 0 {
		oldest = z.slept[0].Arrival
	}
	z.options.Watcher.OnWake(oldest)
	packets := slices.Concat(z.start, z.slept)
	z.isAsleep, z.start, z.slept, z.sleptBytes = false, nil, nil, 0
	if err := z.forget(); err != nil {
		z.held = append(z.held, packets...)
		return err
	}
	return z.enqueue(packets...)
}

// abandon counts a camera's held frames as skipped, since no change is known of.
func (z *sleeper) abandon() {
	if z.track.Live {
		for i := range z.slept {
			z.queueSkipped(&z.slept[i], true)
		}
		z.passAll()
	}
	z.isAsleep, z.start, z.slept, z.sleptBytes = false, free(z.start), free(z.slept), 0
}

func free(packets []packet) []packet {
	for _, p := range packets {
		p.Free()
	}
	return slices.Delete(packets, 0, len(packets))
}
