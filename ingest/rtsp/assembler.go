package rtsp

import (
	"errors"
	"math"
	"sync"
	"time"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

const (
	maxFrameBytes = 32 << 20
	videoClock    = 90000 // ticks a second
	// maxWait is how long a connection's first frames wait for the packet that shows them to be whole.
	maxWait = 700 * time.Millisecond
)

var errTooLarge = errors.New("a frame is over the limit of 32 MiB")

// packing is what a camera's description says of its packets.
type packing struct {
	name          string // of the codec
	hasDON        bool   // units have decoding order numbers
	width, height int    // 0 if it does not say
}

// framer finds the frames of one codec.
type framer interface {
	take(*rtp.Packet) error
	// lose says that packets are missing before the next.
	lose()
	// passGap is lose for a gap with no room for a frame. It is false, and does nothing, if one is under way.
	passGap() bool
	// isWaiting reports whether a frame is held only because the camera's marker is not yet believed.
	isWaiting() bool
	stopWaiting()
}

// assembler turns RTP packets into frames, and tells what was lost between them.
type assembler struct {
	// refuse hears why a frame could not be put together, and how many have failed in a row with no loss to explain it.
	refuse func(cause error, inARow int)

	mutex sync.Mutex // keeps the timer out
	output
	packing packing
	framer  framer
	numbers numbering
	early   []*rtp.Packet // which wait until it is known how the camera counts
	refused bool          // the frame at hand has been

	timer    *time.Timer
	deadline time.Time // zero if nothing waits
}

func newAssembler(p packing, offer func(*av.Packet), refuse func(cause error, inARow int)) *assembler {
	a := &assembler{output: output{offer: offer}, refuse: refuse}
	a.use(p)
	return a
}

func (a *assembler) use(p packing) {
	a.packing = p
	if p.name == nal.MJPEG {
		a.framer = newJPEGFramer(&a.output, p)
	} else {
		a.framer = newUnitFramer(&a.output, p)
	}
}

func (a *assembler) add(packet *rtp.Packet) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	switch {
	case a.numbers.isRepeat(packet):
		return
	case a.numbers.count == 1:
		a.numbers.last, a.numbers.marked, a.now = packet.SequenceNumber, packet.Marker, int64(packet.Timestamp)
		a.take(packet)
	case a.early != nil || a.numbers.isUnclear(packet):
		a.early = append(a.early, packet.Clone())
		if a.numbers.learn(a.early) {
			a.takeEarly()
		}
	default:
		a.follow(packet)
	}
	a.deadline = time.Time{}
	if a.framer.isWaiting() && a.early == nil {
		a.wait()
	}
}

func (a *assembler) takeEarly() {
	for _, packet := range a.early {
		a.follow(packet)
	}
	a.early = nil
}

// follow takes a packet other than the first.
func (a *assembler) follow(packet *rtp.Packet) {
	step := int64(int32(packet.Timestamp - uint32(a.now)))
	if a.numbers.isLate(packet, step) {
		return
	}
	a.now += step
	a.refused = a.refused && step == 0
	most := int64(math.MaxInt64)
	if a.period > 0 || step != 0 { // the clock runs
		most = maxDropout + abs(step)*maxPacketsASecond/videoClock
	}
	missing := a.numbers.advance(packet, most, a.isOverdue())
	if missing > 0 && (!a.isNextFrame() || !a.framer.passGap()) {
		a.skip(missing)
		a.framer.lose()
	}
	a.take(packet)
}

func (a *assembler) take(packet *rtp.Packet) {
	if err := a.framer.take(packet); err != nil {
		a.explain(err, packet)
	}
	a.refused = a.refused && !packet.Marker
}

// explain deals with a packet that did not fit. It may be of another codec than the camera has announced.
func (a *assembler) explain(cause error, packet *rtp.Packet) {
	other, opens := otherCodec(a.packing.name, packet.Payload)
	switch {
	case opens:
		a.framer.lose()
		a.use(packing{name: other, width: a.packing.width, height: a.packing.height})
		_ = a.framer.take(packet) // its own codec has just read it
	case a.refused, a.hasKey && errors.Is(cause, errUnknown):
	case other != "": // its keyframe will come
		a.refused = true
	default:
		a.refused = true
		a.refusals++
		a.refuse(cause, a.refusals)
	}
}

func (a *assembler) wait() {
	a.deadline = time.Now().Add(maxWait)
	if a.timer == nil {
		a.timer = time.AfterFunc(maxWait, a.stopWaiting)
	} else {
		a.timer.Reset(maxWait)
	}
}

func (a *assembler) stopWaiting() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if !a.deadline.IsZero() && !time.Now().Before(a.deadline) {
		a.framer.stopWaiting()
	}
}

// close follows the last packet. Nothing is offered after it.
func (a *assembler) close() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.deadline = time.Time{}
	if a.timer != nil {
		a.timer.Stop()
	}
}
