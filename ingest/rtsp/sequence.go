package rtsp

import (
	"hash/crc32"
	"slices"

	"github.com/pion/rtp"
)

const (
	// maxDropout is RFC 3550's: a longer jump may be a counter that has restarted.
	maxDropout = 3000
	// maxPacketsASecond is 170 Mbit/s.
	maxPacketsASecond = 15000
	// strideSample is how many packets show that a camera counts in steps, and does not lose those between.
	strideSample = 12
)

// numbering follows the packets' sequence numbers.
type numbering struct {
	last   uint16
	stride uint16 // 0 until it is known

	recent [64]fingerprint
	count  int

	gapFrom, gapLength uint16 // the last numbers that were missed
	leftOut            bool   // the last packet was, as late; if the numbers have restarted, it is missing
}

type fingerprint struct {
	sequence       uint16
	timestamp, sum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// isRepeat reports whether the same packet has just come. Its number alone does not tell, since that may stand still.
func (n *numbering) isRepeat(packet *rtp.Packet) bool {
	this := fingerprint{packet.SequenceNumber, packet.Timestamp, crc32.Checksum(packet.Payload, castagnoli)}
	isNext := n.stride != 0 && packet.SequenceNumber-n.last == n.stride
	if !isNext && slices.Contains(n.recent[:min(n.count, len(n.recent))], this) {
		return true
	}
	n.recent[n.count%len(n.recent)] = this
	n.count++
	return false
}

// learnStride takes the packets that have followed the first, and reports whether they are enough.
func (n *numbering) learnStride(packets []*rtp.Packet) bool {
	steps, last := map[uint16]int{}, n.last
	for _, packet := range packets {
		steps[packet.SequenceNumber-last]++
		last = packet.SequenceNumber
	}
	if steps[0]+steps[1] == 0 && len(packets) < strideSample {
		return false
	}
	n.stride = 1
	for step, count := range steps {
		if steps[0]+steps[1] == 0 && count >= strideSample*3/4 {
			n.stride = step
		}
	}
	return true
}

// isLate reports whether a packet has been overtaken, or is an old one again. It takes the step of its clock.
func (n *numbering) isLate(packet *rtp.Packet, ticks int64) bool {
	const maxAge = 2 * videoClock
	behind := n.last - packet.SequenceNumber
	wasMissed := ticks == 0 && packet.SequenceNumber-n.gapFrom < n.gapLength
	isLate := behind > 0 && behind < maxDropout && (wasMissed || ticks < 0 && ticks > -maxAge)
	n.leftOut = n.leftOut || isLate
	return isLate
}

// advance returns how many packets are missing before this one. No more than most can have been sent since the last.
func (n *numbering) advance(packet *rtp.Packet, most int64) (missing int) {
	step, leftOut := packet.SequenceNumber-n.last, n.leftOut
	n.last, n.leftOut = packet.SequenceNumber, false
	switch {
	case step == 0, step == n.stride, int64(step) > most && !leftOut:
		return 0
	case step == 1: // so the longer steps were losses after all
		n.stride = 1
		return 1
	}
	if step < maxDropout {
		n.gapFrom, n.gapLength = n.last-step+1, step-1
	}
	return max(int(step/n.stride)-1, 1)
}
