package testmedia

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pion/rtp"
)

const startBit, endBit = 0x80, 0x40

var fourByteStartCode = []byte{0, 0, 0, 1}

var unitQuirks = []Quirk{
	{
		Name: "packets of unknown types", Codecs: withUnits,
		Packets: func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet {
			header := []byte{[]byte{30, 31, 0}[n%3]}
			if isH265(v) {
				header = []byte{[]byte{62, 63, 22}[n%3] << 1, 1}
			}
			last := packets[len(packets)-1]
			packets = append(packets, withPayload(last, header, []byte("a vendor's message")))
			last.Marker = false
			return slices.Insert(packets, 1, withPayload(last, header, []byte("and one amid the frame")))
		},
	},
	{
		Name: "a start code before each unit", Codecs: withUnits, Group: "packing",
		Units: func(_ *Visit, _ int, units [][]byte) [][]byte {
			for i := range units {
				units[i] = slices.Concat(fourByteStartCode, units[i])
			}
			return units
		},
	},
	{
		Name: "a frame's units packed as one", Codecs: withUnits, Group: "packing",
		Units: func(_ *Visit, _ int, units [][]byte) [][]byte { return [][]byte{bytes.Join(units, fourByteStartCode)} },
	},
	{
		Name: "fragments that both start and end", Codecs: withUnits, Group: "packing",
		Packets: eachPacket(func(v *Visit, _, _ int, p *rtp.Packet) {
			switch unit := p.Payload; {
			case fragmentFlags(v, p) != nil:
			case isH265(v):
				p.Payload = slices.Concat([]byte{49 << 1, unit[1], startBit | endBit | unit[0]>>1}, unit[2:])
			default:
				p.Payload = slices.Concat([]byte{unit[0]&0xe0 | 28, startBit | endBit | unit[0]&0x1f}, unit[1:])
			}
		}),
	},
	{
		Name: "fragments with no end bit", Codecs: withUnits, Group: "packing",
		Packets: eachPacket(func(v *Visit, _, _ int, p *rtp.Packet) {
			if flags := fragmentFlags(v, p); flags != nil {
				*flags &^= endBit
			}
		}),
	},
	{
		Name: "aggregates with padding", Codecs: withUnits, Group: "packing",
		Packets: eachPacket(func(v *Visit, n, _ int, p *rtp.Packet) {
			header := []byte{0x78}
			if isH265(v) {
				header = []byte{48 << 1, 1}
			}
			if fragmentFlags(v, p) == nil {
				padding := bytes.Repeat([]byte{[]byte{0, 0xff}[n%2]}, n%7)
				p.Payload = slices.Concat(binary.BigEndian.AppendUint16(header, uint16(len(p.Payload))), p.Payload, padding)
			}
		}),
	},
	{
		Name: "decoding order numbers", Codecs: []string{"hevc"}, Group: "packing",
		SDP: func(v *Visit, sdp string) string {
			fmtp := fmt.Sprintf("a=fmtp:%d ", v.PayloadType)
			if strings.Contains(sdp, fmtp) {
				return strings.Replace(sdp, fmtp, fmtp+"sprop-max-don-diff=1;", 1)
			}
			return regexp.MustCompile(`(?i)H265/\d+\s*\n`).ReplaceAllString(sdp, "${0}"+fmtp+"sprop-max-don-diff=1\r\n")
		},
		Packets: eachPacket(func(v *Visit, n, i int, p *rtp.Packet) {
			number := binary.BigEndian.AppendUint16(nil, uint16(n<<8+i))
			if flags := fragmentFlags(v, p); flags == nil {
				p.Payload = slices.Concat(p.Payload[:2], number, p.Payload[2:])
			} else if *flags&startBit != 0 {
				p.Payload = slices.Concat(p.Payload[:3], number, p.Payload[3:])
			}
		}),
	},
	{
		Name: "the interleaved mode in name only", Codecs: []string{"h264"}, Group: "packing",
		SDP: func(_ *Visit, sdp string) string {
			return strings.Replace(sdp, "packetization-mode=1", "packetization-mode=2", 1)
		},
	},
}

func isH265(v *Visit) bool { return v.Camera.Showing().Codec == "hevc" }

// fragmentFlags returns nil for a packet that is no fragment.
func fragmentFlags(v *Visit, p *rtp.Packet) *byte {
	switch {
	case isH265(v) && p.Payload[0]>>1 == 49:
		return &p.Payload[2]
	case !isH265(v) && p.Payload[0]&0x1f == 28:
		return &p.Payload[1]
	default:
		return nil
	}
}
