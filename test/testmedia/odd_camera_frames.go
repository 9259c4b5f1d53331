package testmedia

import (
	"bytes"
	"slices"
	"time"

	"github.com/bluenviron/gortsplib/v5/pkg/format/rtpmjpeg"
	"github.com/bluenviron/gortsplib/v5/pkg/ntp"
	"github.com/pion/rtcp"
	"github.com/pion/rtp"
)

// Units returns a copy of the NAL units of frame n, without start codes. A JPEG is one unit.
func (f *Footage) Units(n int) [][]byte {
	data := bytes.Clone(f.frame(n).data)
	if f.Codec == "mjpeg" {
		return [][]byte{data}
	}
	units := bytes.Split(data, []byte{0, 0, 1})[2:] // without the delimiter that MPEG-TS has added
	for i := range units {
		units[i] = slices.Clip(bytes.TrimRight(units[i], "\x00"))
	}
	return units
}

// SendLosing sends one frame to this viewer alone. It is not for hooks.
func (v *Visit) SendLosing(n int, loses Loss) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if !v.playing {
		return
	}
	packets := v.packetsOf(n)
	v.report(n)
	for i, packet := range packets {
		data, err := packet.Marshal()
		if err != nil {
			v.Camera.t.Error(err)
		}
		if !loses(i, len(packets)) {
			v.Transmit(RTPMessage, data)
		}
	}
}

func (v *Visit) packetsOf(n int) []*rtp.Packet {
	footage := v.Camera.Showing()
	units := footage.Units(n)
	for _, quirk := range v.Camera.Quirks {
		if quirk.Units != nil {
			units = quirk.Units(v, n, units)
		}
	}
	var packets []*rtp.Packet
	header := rtp.Header{Version: 2, PayloadType: v.PayloadType, SSRC: v.SSRC}
	header.Timestamp = v.Timestamp + uint32((n+footage.frame(n).delay)*ticksAFrame)
	for _, unit := range units {
		for _, payload := range v.payloadsOf(footage.Codec, unit) {
			packets = append(packets, &rtp.Packet{Header: header, Payload: payload})
		}
	}
	if len(packets) > 0 {
		packets[len(packets)-1].Marker = true
	}
	for _, quirk := range v.Camera.Quirks {
		if quirk.Packets != nil {
			packets = quirk.Packets(v, n, packets)
		}
	}
	for _, packet := range packets {
		packet.SequenceNumber = v.Sequence
		v.Sequence++
	}
	for _, quirk := range v.Camera.Quirks {
		if quirk.Numbered != nil {
			packets = quirk.Numbered(v, n, packets)
		}
	}
	return packets
}

// payloadsOf gives a unit a packet of its own, or fragments it. It never aggregates.
func (v *Visit) payloadsOf(codec string, unit []byte) (payloads [][]byte) {
	size := v.Camera.PacketBytes
	if codec == "mjpeg" {
		encoder := &rtpmjpeg.Encoder{PayloadMaxSize: max(size, 200)} // the tables must fit in the first
		_ = encoder.Init()
		packets, err := encoder.Encode(unit)
		if err != nil {
			v.Camera.t.Error(err)
		}
		for _, packet := range packets {
			payloads = append(payloads, packet.Payload)
		}
		return payloads
	}
	if len(unit) <= size {
		return [][]byte{unit}
	}
	header, body := []byte{unit[0]&0xe0 | 28, unit[0] & 0x1f}, unit[1:]
	if codec == "hevc" {
		header, body = []byte{unit[0]&0x81 | 49<<1, unit[1], unit[0] >> 1 & 0x3f}, unit[2:]
	}
	for fragment := range slices.Chunk(body, size-len(header)) {
		payloads = append(payloads, slices.Concat(header, fragment))
	}
	payloads[0][len(header)-1] |= 0x80
	payloads[len(payloads)-1][len(header)-1] |= 0x40
	return payloads
}

func (v *Visit) report(n int) {
	var reports []rtcp.Packet
	if clock := v.Camera.Clock; !clock.IsZero() && n%10 == 0 {
		now := clock.Add(time.Duration(n) * time.Second / 10)
		ticks := v.Timestamp + uint32(n*ticksAFrame)
		reports = append(reports, &rtcp.SenderReport{SSRC: v.SSRC, NTPTime: ntp.Encode(now), RTPTime: ticks})
	}
	for _, quirk := range v.Camera.Quirks {
		if quirk.Reports != nil {
			reports = quirk.Reports(v, n, reports)
		}
	}
	if len(reports) == 0 {
		return
	}
	data, err := rtcp.Marshal(reports)
	if err != nil {
		v.Camera.t.Error(err)
	}
	v.Transmit(RTCPMessage, data)
}
