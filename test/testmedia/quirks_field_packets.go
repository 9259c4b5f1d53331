package testmedia

import (
	"bytes"
	"math/bits"
	"regexp"
	"slices"

	"github.com/pion/rtp"
)

func renumbering(name string, number func(n int, plain uint16) uint16) Quirk {
	return Quirk{Name: name, Group: "sequence", Numbered: eachPacket(func(_ *Visit, n, _ int, p *rtp.Packet) {
		p.SequenceNumber = number(n, p.SequenceNumber)
	})}
}

// retiming is given the ticks since frame 0.
func retiming(name string, change func(ticks uint32) uint32) Quirk {
	return Quirk{Name: name, Group: "timestamps", Packets: eachPacket(func(v *Visit, _, _ int, p *rtp.Packet) {
		p.Timestamp = v.Timestamp + change(p.Timestamp-v.Timestamp)
	})}
}

func shiftFrom(frame uint32, by int32) func(uint32) uint32 {
	return func(ticks uint32) uint32 { return ticks + uint32(by)*min(ticks/(frame*ticksAFrame), 1) }
}

var numberingQuirks = []Quirk{
	renumbering("sequence numbers that wrap", func(_ int, plain uint16) uint16 { return plain - 1030 }),
	renumbering("sequence numbers of 15 bits", func(_ int, plain uint16) uint16 { return (plain - 1030) & 0x7fff }),
	renumbering("sequence numbers of 8 bits", func(_ int, plain uint16) uint16 { return plain & 0xff }),
	renumbering("little-endian sequence numbers", func(_ int, plain uint16) uint16 { return bits.ReverseBytes16(plain) }),
	renumbering("sequence numbers shared with the sound", func(n int, plain uint16) uint16 {
		return plain + uint16(n*5/2)
	}),
	{
		Name: "a packet that comes after the next frame", Group: "sequence", Transport: "UDP",
		Numbered: func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			held, _ := v.State["held"].([]*rtp.Packet)
			delete(v.State, "held")
			if last := len(packets) - 1; n%10 == 4 && last >= 0 && v.Transport == "UDP" {
				v.State["held"], packets = packets[last:], packets[:last]
			}
			return slices.Concat(packets, held)
		},
	},
	{
		Name: "a keyframe that is sent again later", Group: "sequence", Transport: "UDP",
		Numbered: func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			if n%10 == 0 {
				v.State["keyframe"] = packets
			}
			if again, _ := v.State["keyframe"].([]*rtp.Packet); n%10 == 3 && v.Transport == "UDP" {
				return slices.Concat(packets, again)
			}
			return packets
		},
	},

	{Name: "a clock that wraps", Group: "timestamps", Request: func(v *Visit, _ *Request) {
		v.Timestamp = 1<<32 - 130000
	}},
	retiming("a clock in milliseconds", func(ticks uint32) uint32 { return ticks / 90 }),
	retiming("a clock in microseconds", func(ticks uint32) uint32 { return ticks / 9 * 100 }),
	retiming("a clock in whole seconds", func(ticks uint32) uint32 { return ticks - ticks%90000 }),
	retiming("a clock that jitters", func(ticks uint32) uint32 { return ticks + ticks/ticksAFrame*7919%8000 }),
	retiming("a pause within a GOP", shiftFrom(15, 54000)),
	retiming("a clock that is set forward", shiftFrom(15, 3600*90000)),
	retiming("a clock that is set back", shiftFrom(15, -5*90000)),
	retiming("a clock that steps back after a keyframe", shiftFrom(1, -90000)),
	{
		Name: "sets with the time of the frame before", Codecs: withUnits, Group: "timestamps",
		Packets: eachPacket(func(v *Visit, _, _ int, p *rtp.Packet) {
			if isParameterSet(v, p.Payload) {
				p.Timestamp -= ticksAFrame
			}
		}),
	},
	{
		Name: "an SSRC for each frame", Group: "numbers",
		Packets: eachPacket(func(_ *Visit, n, _ int, p *rtp.Packet) { p.SSRC = uint32(n) }),
	},
}

var framingQuirks = []Quirk{
	{Name: "padding", Packets: eachPacket(func(_ *Visit, _, _ int, p *rtp.Packet) {
		p.Padding, p.Header.PaddingSize = true, byte(4-len(p.Payload)%4)
	})},
	{Name: "contributing sources", Packets: eachPacket(func(_ *Visit, _, _ int, p *rtp.Packet) {
		p.CSRC = []uint32{1, 2}
	})},
	extension("ONVIF's replay extension", 0xabac, "\xe8\x75\x47\x00\x00\x00\x00\x00\x80\x03\x00\x00"),
	{
		Name: "a header extension that is longer than it says", Group: "packing",
		Packets: extension("", 0x4841, "\x1fabc").Packets,
		Wire: func(_ *Visit, _ Message, data []byte) []byte { // as one of RFC 8285, which pion would not write
			return bytes.Replace(data, []byte("\x48\x41\x00\x01\x1fabc"), []byte("\xbe\xde\x00\x01\x1fabc"), 1)
		},
	},
	{Name: "tiny packets", Codecs: withUnits, Group: "size", Transport: "TCP", Setup: func(c *OddCamera) {
		if c.Refuses == "UDP" { // so many would fill a socket's buffer
			c.PacketBytes = 60
		}
	}},
	{Name: "no fragments", Group: "size", Transport: "TCP", Setup: func(c *OddCamera) { c.PacketBytes = 60000 }},
	{
		Name: "the marker on parameter sets", Codecs: withUnits, Group: "marker",
		Packets: eachPacket(func(v *Visit, _, _ int, p *rtp.Packet) { p.Marker = p.Marker || isParameterSet(v, p.Payload) }),
	},
	{
		Name: "the marker on the first packet", Codecs: withUnits, Group: "marker",
		Packets: eachPacket(func(_ *Visit, _, i int, p *rtp.Packet) { p.Marker = i == 0 }),
	},
	{
		Name: "the marker on every slice, from the third GOP on", Codecs: withUnits, Group: "marker",
		Packets: func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			if n < 20 {
				return packets
			}
			return MarkerOnEverySlice.Packets(v, n, packets)
		},
	},
	{
		Name: "fragments whose type is only in the first", Codecs: withUnits, Group: "packing",
		Packets: eachPacket(func(v *Visit, _, _ int, p *rtp.Packet) {
			if flags := fragmentFlags(v, p); flags != nil && *flags&startBit == 0 {
				*flags &= endBit
			}
		}),
	},
	{
		Name: "an empty last fragment", Codecs: withUnits, Group: "packing",
		Packets: func(v *Visit, _ int, plain []*rtp.Packet) (packets []*rtp.Packet) {
			for _, p := range plain {
				packets = append(packets, p)
				if flags := fragmentFlags(v, p); flags != nil && *flags&endBit != 0 {
					packets = append(packets, withPayload(p, p.Payload[:len(unitOf(v, 0, 0, ""))+1]))
					*flags, p.Marker = *flags&^endBit, false
				}
			}
			return packets
		},
	},
	{Name: "empty packets", Packets: func(_ *Visit, _ int, packets []*rtp.Packet) []*rtp.Packet {
		if len(packets) == 0 {
			return nil
		}
		empty := withPayload(packets[len(packets)-1])
		empty.Marker = false
		return append(packets, empty)
	}},
	transportStream,
}

func extension(name string, profile uint16, content string) Quirk {
	return Quirk{Name: name, Group: "packing", Packets: eachPacket(func(_ *Visit, _, i int, p *rtp.Packet) {
		if i == 0 {
			p.Extension, p.ExtensionProfile = true, profile
			_ = p.SetExtension(0, []byte(content))
		}
	})}
}

// transportStream is RFC 2250, as encoders for television send it.
var transportStream = Quirk{
	Name: "MPEG-TS in RTP", Codecs: withUnits, Group: "packing",
	SDP: func(_ *Visit, sdp string) string {
		video := regexp.MustCompile(`(?s)m=video.*?a=control:`).FindStringIndex(sdp)
		if video == nil {
			return sdp
		}
		return sdp[:video[0]] + "m=video 0 RTP/AVP 33\r\na=rtpmap:33 MP2T/90000\r\na=control:" + sdp[video[1]:]
	},
	Packets: func(v *Visit, n int, _ []*rtp.Packet) (packets []*rtp.Packet) {
		header := rtp.Header{Version: 2, PayloadType: 33, SSRC: v.SSRC, Timestamp: v.Timestamp + uint32(n*ticksAFrame)}
		for payload := range slices.Chunk(v.Camera.Showing().frame(n).ts, 7*tsPacket) {
			packets = append(packets, &rtp.Packet{Header: header, Payload: payload})
		}
		return packets
	},
}
