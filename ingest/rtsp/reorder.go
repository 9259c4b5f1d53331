package rtsp

import (
	"slices"
	"time"

	"github.com/pion/rtp"
)

// A missing packet is given up once so many others wait for it, or once a few have waited so long.
const (
	maxOvertakers, fewOvertakers = 64, 4
	maxOvertaking                = 200 * time.Millisecond
)

// reorderer puts UDP's packets back in order. It drops none: the assembler judges repeats and restarts.
type reorderer struct {
	started bool
	ssrc    uint32
	last    uint16        // of the packets that were delivered in order
	held    []*rtp.Packet // in order
	since   time.Time     // when the first of them came

	countsByOne, countsInSteps bool
}

// add takes a packet over.
func (r *reorderer) add(packet *rtp.Packet, deliver func(*rtp.Packet)) {
	ahead := packet.SequenceNumber - r.last
	isBehind := -ahead < maxDropout
	switch {
	case r.started && packet.SSRC == r.ssrc && isBehind:
		deliver(packet)
		return
	case !r.started, packet.SSRC != r.ssrc, ahead >= maxDropout, r.countsInSteps && !r.countsByOne && ahead > 1:
		r.release(len(r.held), deliver)
		r.started, r.ssrc, r.last = true, packet.SSRC, packet.SequenceNumber
		deliver(packet)
		return
	}
	at := len(r.held)
	for at > 0 && r.held[at-1].SequenceNumber-r.last > ahead {
		at--
	}
	if len(r.held) == 0 && ahead > 1 {
		r.since = time.Now()
	}
	r.held = slices.Insert(r.held, at, packet)
	r.release(0, deliver)
	if len(r.held) >= maxOvertakers || len(r.held) >= fewOvertakers && time.Since(r.since) > maxOvertaking {
		r.release(1, deliver)
		r.since = time.Now()
	}
	if !r.countsByOne && len(r.held) >= strideSample {
		r.release(len(r.held), deliver)
		r.countsInSteps = true
	}
}

// release delivers so many packets whatever is missing before them, and then those that follow on.
func (r *reorderer) release(forced int, deliver func(*rtp.Packet)) {
	count := 0
	for _, packet := range r.held {
		step := packet.SequenceNumber - r.last
		if count >= forced && step > 1 {
			break
		}
		r.last, r.countsByOne = packet.SequenceNumber, r.countsByOne || step == 1
		deliver(packet)
		count++
	}
	r.held = slices.Delete(r.held, 0, count)
}
