package testmedia

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pion/rtp"
)

// PacketQuirks are odd ways to put video into RTP, after which every frame can still be whole.
var PacketQuirks = slices.Concat(headerQuirks, unitQuirks, jpegQuirks)

// MarkerOnEverySlice shows only with footage that has several, such as that tuned with slices=3.
var MarkerOnEverySlice = Quirk{
	Name: "the marker on every slice", Codecs: withUnits, Group: "marker",
	Packets: eachPacket(func(v *Visit, _, _ int, p *rtp.Packet) {
		flags := fragmentFlags(v, p)
		p.Marker = flags == nil || *flags&endBit != 0 || p.Marker
	}),
}

// WrongCodec describes H.264 as H.265, and the reverse.
var WrongCodec = Quirk{
	Name: "the wrong codec in the description", Codecs: withUnits, Group: "packing",
	SDP: func(_ *Visit, sdp string) string {
		return strings.NewReplacer("H264/", "H265/", "H265/", "H264/").Replace(sdp)
	},
}

var headerQuirks = []Quirk{
	MarkerOnEverySlice,
	{
		Name: "the marker on every packet", Group: "marker",
		Packets: eachPacket(func(_ *Visit, _, _ int, p *rtp.Packet) { p.Marker = true }),
	},
	{
		Name: "no marker", Group: "marker",
		Packets: eachPacket(func(_ *Visit, _, _ int, p *rtp.Packet) { p.Marker = false }),
	},
	{
		Name: "no marker on some frames", Group: "marker",
		Packets: eachPacket(func(_ *Visit, n, _ int, p *rtp.Packet) { p.Marker = p.Marker && n%3 != 1 }),
	},
	{
		Name: "a clock that stands still", Group: "timestamps",
		Packets: eachPacket(func(v *Visit, _, _ int, p *rtp.Packet) { p.Timestamp = v.Timestamp }),
	},
	{
		Name: "a time for each packet", Group: "timestamps",
		Packets: eachPacket(func(_ *Visit, _, i int, p *rtp.Packet) { p.Timestamp += uint32(i) }),
	},
	{
		Name: "each packet twice",
		Numbered: func(_ *Visit, _ int, packets []*rtp.Packet) (twice []*rtp.Packet) {
			for _, p := range packets {
				twice = append(twice, p, p.Clone())
			}
			return twice
		},
	},
	{
		Name: "sequence numbers that stand still", Group: "sequence",
		Numbered: eachPacket(func(_ *Visit, _, _ int, p *rtp.Packet) { p.SequenceNumber = 7 }),
	},
	{
		Name: "sequence numbers that count frames", Group: "sequence",
		Numbered: eachPacket(func(_ *Visit, n, _ int, p *rtp.Packet) { p.SequenceNumber = uint16(n) }),
	},
	{
		Name: "sequence numbers in steps of two", Group: "sequence",
		Numbered: eachPacket(func(_ *Visit, _, _ int, p *rtp.Packet) { p.SequenceNumber *= 2 }),
	},
	{
		Name: "sequence numbers that jump", Group: "sequence",
		Numbered: eachPacket(func(_ *Visit, n, _ int, p *rtp.Packet) { p.SequenceNumber += uint16(n / 10 * 20000) }),
	},
	{
		Name: "sequence numbers that restart at each keyframe", Group: "sequence",
		Packets: func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			if n%10 == 0 {
				v.Sequence = 0
			}
			return packets
		},
	},
	{
		Name: "packets that overtake each other", Group: "sequence", Transport: "UDP",
		Numbered: func(_ *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			if n > 0 {
				slices.Reverse(packets[max(len(packets)-3, 0):])
			}
			return packets
		},
	},
	WrongCodec,
	{
		Name: "JPEG described as H.264", Codecs: onlyJPEG, Group: "packing",
		SDP: func(_ *Visit, sdp string) string {
			return strings.NewReplacer("AVP 26", "AVP 96", ":26 JPEG/", ":96 H264/", " JPEG/", " H264/").Replace(sdp)
		},
		Packets: eachPacket(func(v *Visit, _, _ int, p *rtp.Packet) {
			if v.PayloadType == 26 {
				p.PayloadType = 96
			}
		}),
	},
}

var withUnits, onlyJPEG = []string{"h264", "hevc"}, []string{"mjpeg"}

// eachPacket makes a hook of a change to packet i of frame n.
func eachPacket(change func(v *Visit, n, i int, p *rtp.Packet)) func(*Visit, int, []*rtp.Packet) []*rtp.Packet {
	return func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
		for i, p := range packets {
			change(v, n, i, p)
		}
		return packets
	}
}

// withPayload copies a packet's header.
func withPayload(p *rtp.Packet, parts ...[]byte) *rtp.Packet {
	return &rtp.Packet{Header: p.Header.Clone(), Payload: bytes.Join(parts, nil)}
}
