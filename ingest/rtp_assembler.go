package ingest

import (
	"errors"
	"time"

	"github.com/pion/rtp"
)

const maxFrameBytes = 32 << 20

// accessUnit is one coded frame.
type accessUnit struct {
	data      []byte // valid during the offer
	timestamp int64
	suspect   bool // its first packets may be missing
	starts    bool
	gap
}

// assembler turns RTP packets into frames, and tells what was lost between them.
type assembler struct {
	codec rtpCodec
	offer func(accessUnit)
	// refuse hears why a frame could not be put together, and how many have failed in a row with no loss to explain it.
	refuse func(cause error, inARow int)

	depacketize depacketizer // nil until the first packet
	frame       []byte       // parameter sets that come on their own wait here for their picture
	sequence    uint16
	timestamp   int64 // the RTP clock, unwrapped
	period      int64 // its last step from frame to frame
	refusals    int
	pauses      pauses
	gap         gap

	underWay    bool // part of a frame has come
	suspect     bool
	skipping    bool // the rest of a broken frame
	finished    bool // a frame with this timestamp has been offered
	marksSlices bool // the camera's end marks cannot be trusted
}

func (a *assembler) add(packet *rtp.Packet) {
	if a.depacketize == nil {
		a.depacketize, a.sequence, a.timestamp = a.codec.newDepacketizer(), packet.SequenceNumber-1, int64(packet.Timestamp)
	}
	step, missing := int64(int32(packet.Timestamp-uint32(a.timestamp))), int64(packet.SequenceNumber-a.sequence-1)
	if missing > 0 {
		a.breakOff(a.underWay)
		// Nothing tells how many whole frames a gap held, but the clock gives a good guess.
		if a.refusals = 0; a.period > 0 {
			a.gap.lost += min(max((step+a.period/2)/a.period-1, 0), missing)
		}
	} else if step != 0 {
		a.period = max(step, 0)
		a.finish() // with no end mark, a frame is complete only when the next begins
		a.gap.broken = a.pauses.isUnusual(time.Duration(step)*time.Second/time.Duration(a.codec.ClockRate())) || a.gap.broken
	}
	if a.sequence, a.timestamp = packet.SequenceNumber, a.timestamp+step; step != 0 {
		a.skipping, a.finished = false, false
	}
	if !a.skipping {
		a.take(packet)
	}
	if packet.Marker && !a.marksSlices {
		a.skipping = false
		a.finish()
	}
}

func (a *assembler) take(packet *rtp.Packet) {
	var err error
	if a.frame, err = a.depacketize(a.frame, packet); len(a.frame) > maxFrameBytes {
		err = errors.New("a frame is over the limit of 32 MiB")
	}
	if a.underWay = true; err != nil {
		a.breakOff(true)
		a.refusals++
		a.refuse(err, a.refusals)
	}
}

func (a *assembler) finish() {
	content := survey(a.codec.id, a.frame)
	switch {
	case !content.picture:
		a.underWay = false
	case a.finished && content.continues && !a.suspect:
		a.marksSlices = true
		a.breakOff(false)
	default:
		a.offer(accessUnit{a.frame, a.timestamp, a.suspect && !content.opens, content.starts, a.gap})
		a.frame, a.gap, a.refusals = a.frame[:0], gap{}, 0
		a.underWay, a.suspect, a.finished = false, false, true
	}
}

func (a *assembler) breakOff(losesFrame bool) {
	a.depacketize, a.frame = a.codec.newDepacketizer(), nil
	a.underWay, a.suspect, a.skipping, a.gap.broken = false, true, true, true
	if losesFrame {
		a.gap.lost++
	}
}
