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
	last    uint16    // of the packets that were delivered in order
	held    []arrival // in order

	countsByOne, countsInSteps bool
}

type arrival struct {
	*rtp.Packet
	at time.Time
}

func (r *reorderer) ahead(packet *rtp.Packet) uint16 {
	return counting{}.step(r.last, packet.SequenceNumber)
}

// add takes a packet over.
func (r *reorderer) add(packet *rtp.Packet, deliver func(*rtp.Packet)) {
	ahead := r.ahead(packet)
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
	place, now := len(r.held), time.Now()
	for place > 0 && r.ahead(r.held[place-1].Packet) > ahead {
		place--
	}
	r.held = slices.Insert(r.held, place, arrival{packet, now})
	r.release(0, deliver)
	for len(r.held) >= maxOvertakers || len(r.held) >= fewOvertakers && now.Sub(r.held[0].at) > maxOvertaking {
		r.release(1, deliver)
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
		step := r.ahead(packet.Packet)
		if count >= forced && step > 1 {
			break
		}
		r.last, r.countsByOne = packet.SequenceNumber, r.countsByOne || step == 1
		deliver(packet.Packet)
		count++
	}
	r.held = slices.Delete(r.held, 0, count)
}
