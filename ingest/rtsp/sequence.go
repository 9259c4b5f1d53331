package rtsp

import (
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/pion/rtp"
)

const (
	// maxDropout is RFC 3550's: a longer jump may be a counter that has restarted.
	maxDropout = 3000
	// maxPacketsASecond is 170 Mbit/s.
	maxPacketsASecond = 15000
	// shortGap is the most that a camera's sound takes between two frames, or that is looked for across a wrap.
	shortGap = 64
	// strideSample is how many packets show that a camera counts in steps, and does not lose those between.
	strideSample = 12
)

// numbering follows the packets' sequence numbers.
type numbering struct {
	last   uint16
	marked bool // the last packet was

	counting
	known, countsByOne bool
	joined             int // frames in a row that had no gap before them

	recent [64]fingerprint
	count  int

	gapFrom, gapLength uint16 // the last numbers that were missed
	leftOut            bool   // the last packet was, as late; if the numbers have restarted, it is missing
}

// counting is how a camera's numbers differ from the standard's.
type counting struct {
	stride  uint16 // if other than 1
	swapped bool   // they are little-endian
	shared  bool   // with its sound, which leaves gaps between the frames
}

type fingerprint struct {
	sequence       uint16
	timestamp, sum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// step also follows a counter that has fewer than 16 bits.
func (c counting) step(from, to uint16) uint16 {
	if c.swapped {
		from, to = bits.ReverseBytes16(from), bits.ReverseBytes16(to)
	}
	mask := uint16(1)<<max(bits.Len16(from), 8) - 1
	if wrapped := (to - from) & mask; to < from && wrapped <= shortGap {
		return wrapped
	}
	return to - from
}

// isRepeat reports whether the same packet has just come. Its number alone does not tell, since that may stand still.
func (n *numbering) isRepeat(packet *rtp.Packet) bool {
	this := fingerprint{packet.SequenceNumber, packet.Timestamp, crc32.Checksum(packet.Payload, castagnoli)}
	isNext := n.known && packet.SequenceNumber == n.last+1
	if !isNext && slices.Contains(n.recent[:min(n.count, len(n.recent))], this) {
		return true
	}
	n.recent[n.count%len(n.recent)] = this
	n.count++
	return false
}

// isUnclear reports whether a packet follows a gap that may be just how the camera counts.
func (n *numbering) isUnclear(packet *rtp.Packet) bool {
	return !n.known && n.step(n.last, packet.SequenceNumber) > 1
}

// learn takes the packets from one that is unclear on, and reports whether they show how the camera counts.
func (n *numbering) learn(packets []*rtp.Packet) bool {
	const sharedSample, maxSample = 3, 1024
	var between, within int // gaps
	steps, last, marked := map[uint16]int{}, n.last, n.marked
	countsByOne, isJoined := n.countsByOne, false
	for _, packet := range packets {
		step := n.step(last, packet.SequenceNumber)
		steps[step]++
		switch {
		case step <= 1:
			countsByOne, isJoined = true, isJoined || marked
		case marked && step <= shortGap:
			between++
		default:
			within++
		}
		last, marked = packet.SequenceNumber, packet.Marker
	}
	switch {
	case isJoined, countsByOne && within > 0, len(packets) >= maxSample: // they were losses
	case countsByOne && between >= sharedSample:
		n.shared = true
	case countsByOne, len(packets) < strideSample:
		return false
	case steps[1<<8] >= strideSample*3/4:
		n.swapped = true
	default:
		n.shared = within == 0
		for step, count := range steps {
			if count >= strideSample*3/4 {
				n.stride = step
			}
		}
	}
	n.known = true
	return true
}

// isLate reports whether a packet has been overtaken, or is an old one again. It takes the step of its clock.
func (n *numbering) isLate(packet *rtp.Packet, ticks int64) bool {
	const maxAge = 2 * videoClock
	behind := -n.step(n.last, packet.SequenceNumber)
	wasMissed := ticks == 0 && packet.SequenceNumber-n.gapFrom < n.gapLength
	isLate := behind > 0 && behind < maxDropout && (wasMissed || ticks < 0 && ticks > -maxAge)
	n.leftOut = n.leftOut || isLate
	return isLate
}

// advance returns how many packets are missing before this one. No more than most can have been sent since the last.
// With isOverdue, the clock says that a frame is missing.
func (n *numbering) advance(packet *rtp.Packet, most int64, isOverdue bool) (missing int) {
	step, stride := n.step(n.last, packet.SequenceNumber), max(n.stride, 1)
	isBetween, leftOut := n.marked, n.leftOut
	n.last, n.marked, n.leftOut = packet.SequenceNumber, packet.Marker, false
	if isBetween {
		n.countFrame(step <= 1)
	}
	n.countsByOne = n.countsByOne || step <= 1
	switch {
	case step == 0, step == stride, int64(step) > most && !leftOut:
		return 0
	case step == 1: // so the longer steps were something else
		n.stride = 1
		if n.shared {
			return 0
		}
	case n.shared && isBetween && step <= shortGap && !isOverdue:
		return 0
	case step < maxDropout:
		n.gapFrom, n.gapLength = n.last-step+1, step-1
	}
	return max(int(step/stride)-1, 1)
}

func (n *numbering) countFrame(isJoined bool) {
	const noSound = 25 // frames
	n.joined++
	if !isJoined {
		n.joined = 0
	}
	n.known, n.shared = n.known || isJoined, n.shared && n.joined < noSound
}
