package rtsp

import (
	"errors"
	"time"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

const maxFrameBytes = 32 << 20

// assembler turns RTP packets into frames, and tells what was lost between them.
type assembler struct {
	codec codec
	offer func(*av.Packet)
	// refuse hears why a frame could not be put together, and how many have failed in a row with no loss to explain it.
	refuse func(cause error, inARow int)

	depacketize depacketizer // nil until the first packet
	frame       []byte       // parameter sets that come on their own wait here for their picture
	sequence    uint16
	timestamp   int64 // the RTP clock, unwrapped
	period      int64 // its last step from frame to frame
	refusals    int
	pauses      pauseDetector
	gap         av.Gap

	underWay    bool // part of a frame has come
	suspect     bool // the frame's first packets may be missing
	skipping    bool // the rest of a broken frame
	finished    bool // a frame with this timestamp has been offered
	marksSlices bool // the camera's end marks cannot be trusted
}

func (a *assembler) add(packet *rtp.Packet) {
	if a.depacketize == nil {
		a.depacketize = a.codec.newDepacketizer()
		a.sequence, a.timestamp = packet.SequenceNumber-1, int64(packet.Timestamp)
	}
	step := int64(int32(packet.Timestamp - uint32(a.timestamp)))
	if missing := int64(packet.SequenceNumber - a.sequence - 1); missing > 0 {
		a.breakOff(a.underWay)
		a.refusals = 0
		if a.period > 0 { // nothing tells how many whole frames a gap held, but the clock gives a good guess
			a.gap.Lost += min(max((step+a.period/2)/a.period-1, 0), missing)
		}
	} else if step != 0 {
		a.period = max(step, 0)
		a.finish() // with no end mark, a frame is complete only when the next begins
		if a.pauses.isUnusual(time.Duration(step) * time.Second / time.Duration(a.codec.ClockRate())) {
			a.gap.Broken = true
		}
	}
	a.sequence, a.timestamp = packet.SequenceNumber, a.timestamp+step
	if step != 0 {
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
	frame, err := a.depacketize(a.frame, packet)
	if len(frame) > maxFrameBytes {
		err = errors.New("a frame is over the limit of 32 MiB")
	}
	a.frame, a.underWay = frame, true
	if err != nil {
		a.breakOff(true)
		a.refusals++
		a.refuse(err, a.refusals)
	}
}

func (a *assembler) finish() {
	content := nal.Survey(a.codec.name, a.frame)
	if !content.Picture {
		a.underWay = false
		return
	}
	if a.finished && content.Continues && !a.suspect {
		a.marksSlices = true
		a.breakOff(false)
		return
	}
	p := av.NewPacket(a.codec.name, a.frame)
	p.Gap = a.gap
	p.SetPts(a.timestamp)
	if a.suspect && !content.Opens {
		p.Mark(av.Corrupt)
	}
	if content.Starts {
		p.Mark(av.Key)
	}
	a.offer(p)
	a.frame, a.gap, a.refusals = a.frame[:0], av.Gap{}, 0
	a.underWay, a.suspect, a.finished = false, false, true
}

func (a *assembler) breakOff(losesFrame bool) {
	a.depacketize, a.frame = a.codec.newDepacketizer(), nil
	a.underWay, a.suspect, a.skipping = false, true, true
	a.gap.Broken = true
	if losesFrame {
		a.gap.Lost++
	}
}
