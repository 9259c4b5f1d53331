package testmedia

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/pion/rtp"
)

// Where RFC 2435 has these, in a picture's first packet with no restart markers.
const qualityAt, widthAt, tablesHeaderAt, tablesAt = 5, 6, 8, 12

var jpegQuirks = []Quirk{
	{
		Name: "JPEG with cached tables", Codecs: onlyJPEG, Group: "packing",
		Packets: eachPacket(func(v *Visit, _, i int, p *rtp.Packet) {
			p.Payload[qualityAt] = 200
			if i == 0 {
				changeTables(p, 0, func(tables []byte) []byte {
					if v.State["cached tables"] == string(tables) {
						return nil
					}
					v.State["cached tables"] = string(tables)
					return tables
				})
			}
		}),
	},
	{
		Name: "JPEG with one table", Codecs: onlyJPEG, Group: "packing", // the footage's two are alike
		Packets: eachPacket(func(_ *Visit, _, i int, p *rtp.Packet) {
			if i == 0 {
				changeTables(p, 0, func(tables []byte) []byte { return tables[:64] })
			}
		}),
	},
	{
		Name: "JPEG with 16-bit tables", Codecs: onlyJPEG, Group: "packing",
		Packets: eachPacket(func(_ *Visit, _, i int, p *rtp.Packet) {
			if i == 0 {
				changeTables(p, 3, func(tables []byte) (wide []byte) {
					for _, value := range tables {
						wide = append(wide, 0, value)
					}
					return wide
				})
			}
		}),
	},
	{
		Name: "JPEG with no end marker", Codecs: onlyJPEG, Group: "packing",
		Units: func(_ *Visit, _ int, units [][]byte) [][]byte {
			return [][]byte{bytes.TrimSuffix(units[0], []byte{0xff, 0xd9})}
		},
	},
	{
		Name: "JPEG with padding after its end", Codecs: onlyJPEG, Group: "packing",
		Units: func(_ *Visit, _ int, units [][]byte) [][]byte {
			return [][]byte{append(units[0], make([]byte, 300)...)}
		},
	},
	{
		Name: "whole JPEG files behind RFC 2435's header", Codecs: onlyJPEG, Group: "packing",
		Packets: wholeFiles(func(first []byte, offset int) []byte {
			return append(binary.BigEndian.AppendUint32(nil, uint32(offset)), first[4], 50, first[6], first[7])
		}),
	},
	{
		Name: "whole JPEG files with no header", Codecs: onlyJPEG, Group: "packing",
		Packets: wholeFiles(func([]byte, int) []byte { return nil }),
	},
	ONVIFExtension,
}

// ONVIFExtension gives a JPEG's size in the RTP header, and none in that of RFC 2435.
var ONVIFExtension = Quirk{
	Name: "JPEG with ONVIF's extension", Codecs: onlyJPEG, Group: "packing",
	Packets: eachPacket(func(v *Visit, n, i int, p *rtp.Packet) {
		clear(p.Payload[widthAt:][:2])
		if i == 0 {
			const frameBytes = 19
			picture := v.Camera.Showing().Units(n)[0]
			before, _, _ := bytes.Cut(picture, []byte{0xff, 0xc0, 0, frameBytes - 2})
			frame := picture[len(before):][:frameBytes]
			p.Extension, p.ExtensionProfile = true, 0xffd8
			_ = p.SetExtension(0, append([]byte{0xff}, frame...)) // padded to whole words
		}
	}),
}

func changeTables(p *rtp.Packet, precisions byte, change func([]byte) []byte) {
	end := tablesAt + int(binary.BigEndian.Uint16(p.Payload[tablesAt-2:]))
	tables := change(p.Payload[tablesAt:end])
	header := binary.BigEndian.AppendUint16([]byte{0, precisions}, uint16(len(tables)))
	p.Payload = slices.Concat(p.Payload[:tablesHeaderAt], header, tables, p.Payload[end:])
}

// wholeFiles sends each picture with its own header. It keeps the markers and times that other quirks have set.
func wholeFiles(header func(first []byte, offset int) []byte) func(*Visit, int, []*rtp.Packet) []*rtp.Packet {
	return func(v *Visit, n int, plain []*rtp.Packet) (packets []*rtp.Packet) {
		offset := 0
		for piece := range slices.Chunk(v.Camera.Showing().Units(n)[0], v.Camera.PacketBytes) {
			packets = append(packets, withPayload(plain[0], header(plain[0].Payload, offset), piece))
			packets[len(packets)-1].Marker = plain[0].Marker && len(plain) > 1
			offset += len(piece)
		}
		packets[len(packets)-1].Header = plain[len(plain)-1].Header
		return packets
	}
}
