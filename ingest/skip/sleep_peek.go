package skip

import (
	"slices"
)

// settle looks at the next keyframe. Either that wakes the sleeper, or the first packets, up to end, are done with.
func (z *sleeper) settle(end int) error {
	frames, isRegular := z.inDisplayOrder(end)
	if !isRegular {
		z.isUnfit = true
		return z.wake()
	}
	frame, tag, err := z.decoder.Peek(z.decodeNext)
	isStill := false
	if frame.Frame != nil {
		isStill, err = z.options.Watcher.IsStill(frame)
	}
	if err != nil {
		frame.Discard()
		return err
	}
	if !isStill {
		frame.Discard()
		return z.wake()
	}
	z.startAt(&z.slept[z.next])
	for i := z.next + 1; i < end; i++ {
		z.keepLeading(&z.slept[i])
	}
	following := slices.Clone(z.slept[end:])
	z.slept, z.sleptBytes, z.next = free(z.slept[:end]), 0, -1
	for i, p := range following {
		z.slept = append(z.slept, p)
		z.sleptBytes += p.Size()
		if p.isKeyframe {
			z.next = i
		}
	}
	frames[len(frames)-1].serial = tag.Serial
	z.queue = append(z.queue, frames...)
	return z.decoder.OnFrame(frame, tag)
}

// inDisplayOrder returns the frames of the first packets, of which the keyframe is the last and the only one to be
// decoded. It is false if only decoding can tell their order and times.
func (z *sleeper) inDisplayOrder(end int) (frames reorderQueue, isRegular bool) {
	delay := z.decoder.Codec().Delay()
	for i := range z.slept[:end] {
		p := &z.slept[i]
		f := z.frameOf(p)
		f.skipped, f.between, f.alone = i != z.next, true, true
		if p.isShown() && frames.add(f) > delay {
			return nil, false
		}
	}
	for i := 1; i < len(frames) && delay > 0 && !z.track.Clockless; i++ {
		if frames[i].stamp.Ticks <= frames[i-1].stamp.Ticks {
			return nil, false
		}
	}
	return frames, len(frames) > 0 && !frames[len(frames)-1].skipped
}

func (z *sleeper) decodeNext(isOut func() bool) error {
	for i := range z.slept[:z.next] {
		if p := z.slept[i]; p.Informs {
			if err := withCopy(p, z.leaveOut); err != nil {
				return err
			}
		}
	}
	return withCopy(z.slept[z.next], func(p *packet) error { return z.decodeAlone(p, isOut) })
}

// withCopy leaves a packet as it is, to be decoded later.
func withCopy(p packet, use func(*packet) error) error {
	p.Packet = p.Copy()
	defer p.Free()
	return use(&p)
}
