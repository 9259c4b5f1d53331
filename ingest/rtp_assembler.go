package ingest

import "github.com/pion/rtp"

// accessUnit is one coded frame.
type accessUnit struct {
	data      []byte
	timestamp int64
	suspect   bool // its first packets may be missing
	gap
}

// assembler turns RTP packets into frames, and tells what was lost between them.
type assembler struct {
	codec rtpCodec
	offer func(accessUnit)

	depacketize depacketizer // nil until the first packet, and while the rest of a broken frame is skipped
	started     bool
	sequence    uint16
	timestamp   int64 // the RTP clock, unwrapped
	period      int64 // its last step from frame to frame
	underWay    bool  // the depacketizer holds part of a frame
	suspect     bool
	gap         gap
}

func (a *assembler) add(packet *rtp.Packet) {
	if !a.started {
		a.started, a.sequence, a.timestamp = true, packet.SequenceNumber-1, int64(packet.Timestamp)
		a.restart()
	}
	step, missing := int64(int32(packet.Timestamp-uint32(a.timestamp))), int64(packet.SequenceNumber-a.sequence-1)
	a.sequence, a.timestamp = packet.SequenceNumber, a.timestamp+step
	if missing > 0 {
		a.breakOff(a.underWay)
		// Nothing tells how many whole frames a gap held, but the clock gives a good guess.
		if a.period > 0 {
			a.gap.lost += min(max((step+a.period/2)/a.period-1, 0), missing)
		}
	} else if step > 0 {
		a.period = step
	}
	if a.depacketize == nil && step != 0 {
		a.restart()
		a.suspect = missing > 0
	}
	if a.depacketize == nil {
		return
	}

	data, opens, err := a.depacketize(packet)
	if err != nil {
		a.breakOff(true)
		return
	}
	a.underWay = len(data) == 0 || !packet.Marker
	if len(data) == 0 {
		return
	}
	unit := accessUnit{data, a.timestamp, a.suspect && !opens, a.gap}
	if !packet.Marker { // with no end mark, a frame is complete only when the next begins
		unit.timestamp -= step
	}
	a.suspect, a.gap = false, gap{}
	a.offer(unit)
}

func (a *assembler) restart() {
	a.depacketize, _ = a.codec.newDepacketizer() // findVideo has shown that this works
}

func (a *assembler) breakOff(losesFrame bool) {
	a.depacketize, a.underWay, a.gap.broken = nil, false, true
	if losesFrame {
		a.gap.lost++
	}
}
