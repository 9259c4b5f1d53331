package rtsp

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/ntp"
	"github.com/pion/rtcp"
	"github.com/pion/rtp"
)

const (
	rtpVersion     = 2
	rtpHeaderBytes = 12
	// framesToAdopt is how many frames in a row must have another payload type for it to be the video's new one.
	framesToAdopt = 10
)

// receiver picks the video's packets from those that come on its channel or port, and keeps the camera's clock.
// One goroutine at a time gives it RTP, and any gives it RTCP.
type receiver struct {
	video     *video
	assembler *assembler
	log       func(error)
	reorders  bool

	heard     atomic.Int64 // when the video's last packet came, as a Unix time in nanoseconds
	report    atomic.Pointer[rtcp.SenderReport]
	source    atomic.Uint32 // its SSRC
	reorderer reorderer
	packet    rtp.Packet // the one at hand, unless the reorderer may keep that

	payloadType uint8  // the video's, once a packet has come
	newest      uint16 // of its sequence numbers
	otherFrames int    // since its last packet
	otherTime   uint32 // of the last of them

	delivered uint16 // the last number that the video had
	between   uint16 // packets of another type since then
	closedUp  uint16 // such packets so far
}

func isRTCP(data []byte) bool {
	return len(data) >= 2 && data[1] >= byte(rtcp.TypeSenderReport) && data[1] <= byte(rtcp.TypeExtendedReport)
}

// takeRTP keeps the data only if it reorders.
func (r *receiver) takeRTP(data []byte) {
	if len(data) < rtpHeaderBytes || data[0]>>6 != rtpVersion {
		return
	}
	// pion refuses a packet for a fault within an extension of RFC 8285, of which we need none.
	if at := rtpHeaderBytes + 4*int(data[0]&0x0f); data[0]&0x10 != 0 && len(data) >= at+2 {
		if profile := binary.BigEndian.Uint16(data[at:]); profile == 0xbede || profile>>4 == 0x100 {
			data[at] = 0
		}
	}
	packet := &r.packet
	if r.reorders {
		packet = new(rtp.Packet)
	}
	*packet = rtp.Packet{}
	err := packet.Unmarshal(data)
	if err != nil && packet.Padding { // the bit is set, and there is none
		data[0] &^= 0x20
		err = packet.Unmarshal(data)
	}
	if err != nil {
		r.log(err)
		return
	}
	r.takePacket(packet)
}

func (r *receiver) takePacket(packet *rtp.Packet) {
	const near = 256
	if r.isVideo(packet) {
		r.source.Store(packet.SSRC)
		r.heard.Store(time.Now().UnixNano())
		r.payloadType, r.newest, r.otherFrames = packet.PayloadType, packet.SequenceNumber, 0
	} else if r.heard.Load() == 0 || packet.SSRC != r.source.Load() || packet.SequenceNumber-r.newest+near > 2*near {
		return // it has taken none of the video's numbers
	}
	if r.reorders {
		r.reorderer.add(packet, r.deliver)
	} else {
		r.deliver(packet)
	}
}

// isVideo is true of the announced payload type, and of another that comes in its place.
func (r *receiver) isVideo(packet *rtp.Packet) bool {
	hasBegun := r.heard.Load() > 0
	switch kind := packet.PayloadType; {
	case kind == r.video.payloadType, hasBegun && kind == r.payloadType:
		return true
	case kind < firstVideoType, r.video.otherTypes[kind]:
		return false
	case !hasBegun:
		return true
	}
	if packet.Timestamp != r.otherTime {
		r.otherFrames, r.otherTime = r.otherFrames+1, packet.Timestamp
	}
	if r.otherFrames < framesToAdopt {
		return false
	}
	r.between = 0 // those were video, and are lost
	return true
}

// deliver closes up the numbers that a vendor's own packets have taken, which would look like a loss.
func (r *receiver) deliver(packet *rtp.Packet) {
	if packet.PayloadType != r.payloadType {
		r.between++
		return
	}
	if packet.SequenceNumber-r.delivered-1 == r.between {
		r.closedUp += r.between
	}
	r.delivered, r.between = packet.SequenceNumber, 0
	packet.SequenceNumber -= r.closedUp
	r.assembler.add(packet)
}

// takeRTCP reads only a sender report's clock, so nothing that is wrong with the rest matters.
func (r *receiver) takeRTCP(data []byte) {
	const reportBytes = 20
	for len(data) >= reportBytes && data[0]>>6 == rtpVersion {
		if data[1] == byte(rtcp.TypeSenderReport) {
			r.takeReport(&rtcp.SenderReport{
				SSRC:    binary.BigEndian.Uint32(data[4:]),
				NTPTime: binary.BigEndian.Uint64(data[8:]),
				RTPTime: binary.BigEndian.Uint32(data[16:]),
			})
		}
		length := 4 + 4*int(binary.BigEndian.Uint16(data[2:]))
		data = data[min(length, len(data)):]
	}
}

func (r *receiver) takeReport(report *rtcp.SenderReport) {
	if r.heard.Load() == 0 || report.SSRC == r.source.Load() {
		r.report.Store(report)
	}
}

// cameraTime is zero until the video's own source has sent a report.
func (r *receiver) cameraTime(timestamp uint32) time.Time {
	report := r.report.Load()
	if report == nil || report.SSRC != r.source.Load() {
		return time.Time{}
	}
	at := ntp.Decode(report.NTPTime)
	if report.NTPTime < 1<<63 { // NTP's seconds wrap in 2036
		at = at.Add(1 << 32 * time.Second)
	}
	return at.Add(time.Duration(int32(timestamp-report.RTPTime)) * time.Second / time.Duration(r.video.clockRate))
}
