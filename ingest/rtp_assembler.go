package ingest

import "github.com/pion/rtp"

// accessUnit is one coded frame.
type accessUnit struct {
	data       []byte
	timestamp  int64
	lostBefore int64 // frames left out since the unit before
}

// assembler turns RTP packets into frames that decode cleanly. After any loss it passes nothing until the
// next keyframe, because FFmpeg would smear the frames in between without a word.
type assembler struct {
	codec rtpCodec
	offer func(accessUnit) (taken bool)

	depacketize depacketizer // nil until the first packet, and while the rest of a broken frame is skipped
	started     bool
	sequence    uint16
	timestamp   int64 // the RTP clock, unwrapped
	clean       bool  // the decoder has all that the next frame can refer to
	lost        int64
}

func (a *assembler) add(packet *rtp.Packet) {
	previous, gap := a.timestamp, a.started && packet.SequenceNumber != a.sequence+1
	if a.started {
		a.timestamp += int64(int32(packet.Timestamp - uint32(previous)))
	} else {
		a.timestamp = int64(packet.Timestamp)
	}
	if gap {
		a.breakOff()
	} else if a.depacketize == nil && (!a.started || a.timestamp != previous) {
		a.depacketize, _ = a.codec.newDepacketizer() // findVideo has shown that this works
	}
	a.started, a.sequence = true, packet.SequenceNumber
	if a.depacketize == nil {
		return
	}

	data, startsClean, err := a.depacketize(packet)
	if err != nil {
		a.breakOff()
	}
	if err != nil || len(data) == 0 {
		return
	}
	unit := accessUnit{data, a.timestamp, a.lost}
	if !packet.Marker { // with no end mark, a frame is complete only when the next begins
		unit.timestamp = previous
	}
	if a.clean = (a.clean || startsClean) && a.offer(unit); a.clean {
		a.lost = 0
	} else {
		a.lost++
	}
}

func (a *assembler) breakOff() {
	a.depacketize, a.clean = nil, false
	a.lost++
}
