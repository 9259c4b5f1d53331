package testmedia

import (
	"bytes"
	"slices"

	"github.com/pion/rtp"
)

// unitOf makes a NAL unit of a type, which has one number in H.264 and another in H.265.
func unitOf(v *Visit, h264, h265 byte, content string) []byte {
	if isH265(v) {
		return append([]byte{h265 << 1, 1}, content...)
	}
	return append([]byte{h264}, content...)
}

// isParameterSet also takes a packet's payload.
func isParameterSet(v *Visit, unit []byte) bool {
	if isH265(v) {
		return len(unit) > 0 && unit[0]>>1 >= 32 && unit[0]>>1 <= 34
	}
	return len(unit) > 0 && (unit[0]&0x1f == 7 || unit[0]&0x1f == 8)
}

func parameterSets(v *Visit) [][]byte {
	return slices.DeleteFunc(v.Camera.Showing().Units(0), func(unit []byte) bool { return !isParameterSet(v, unit) })
}

// around puts units before and after those of each frame.
func around(name string, more func(v *Visit, n int) (before, after [][]byte)) Quirk {
	return Quirk{Name: name, Codecs: withUnits, Units: func(v *Visit, n int, units [][]byte) [][]byte {
		before, after := more(v, n)
		return slices.Concat(before, units, after)
	}}
}

const userData = "\x05\x14sixteen byte keydata\x80"

var streamQuirks = []Quirk{
	around("delimiters", func(v *Visit, _ int) (_, _ [][]byte) { return [][]byte{unitOf(v, 9, 35, "\x50")}, nil }),
	around("filler", func(v *Visit, _ int) (_, _ [][]byte) {
		return nil, [][]byte{unitOf(v, 12, 38, string(bytes.Repeat([]byte{0xff}, 600))+"\x80")}
	}),
	around("SEI after the picture", func(v *Visit, _ int) (_, _ [][]byte) {
		return nil, [][]byte{unitOf(v, 6, 40, userData)}
	}),
	around("SEI that is shorter than it says", func(v *Visit, _ int) (_, _ [][]byte) {
		return [][]byte{unitOf(v, 6, 39, "\xe5\xf0vendor")}, nil
	}),
	around("SEI with zeros that are not escaped", func(v *Visit, _ int) (_, _ [][]byte) {
		return [][]byte{unitOf(v, 6, 39, "\xf0\x08\x07\x00\x00\x00\x00\x00\x00\x09\x80")}, nil
	}),
	around("an end of sequence after each GOP", func(v *Visit, n int) (_, after [][]byte) {
		if n%10 == 9 {
			after = append(after, unitOf(v, 10, 36, ""))
		}
		return nil, after
	}),
	around("sets before every frame", func(v *Visit, _ int) (_, _ [][]byte) { return parameterSets(v), nil }),
	around("a PPS before every frame", func(v *Visit, _ int) (_, _ [][]byte) {
		sets := parameterSets(v)
		return sets[len(sets)-1:], nil
	}),
	{Name: "sets only once", Codecs: withUnits, Group: "loss", Units: func(v *Visit, n int, units [][]byte) [][]byte {
		return slices.DeleteFunc(units, func(unit []byte) bool { return n > 0 && isParameterSet(v, unit) })
	}},
	{Name: "zeros after each unit", Codecs: withUnits, Units: func(_ *Visit, _ int, units [][]byte) [][]byte {
		for i := range units {
			units[i] = append(units[i], 0, 0, 0, 0, 0)
		}
		return units
	}},
}

// leavingOut loses packets in the camera, so that their numbers have no gap.
func leavingOut(name string, loses func(n, i, of int) bool) Quirk {
	return Quirk{Name: name, Group: "loss", Packets: func(_ *Visit, n int, packets []*rtp.Packet) (kept []*rtp.Packet) {
		for i, p := range packets {
			if !loses(n, i, len(packets)) {
				kept = append(kept, p)
			}
		}
		return kept
	}}
}

// onTheWay loses them in the network. It needs numbers that can show that.
func onTheWay(name string, loses func(n, i, of int) bool) Quirk {
	return Quirk{Name: name, Group: "sequence", Numbered: leavingOut(name, loses).Packets}
}

// Frame 11 is one that others refer to, with B-frames or without.
var lossQuirks = []Quirk{
	leavingOut("a start between keyframes", func(n, _, _ int) bool { return n < 4 }),
	leavingOut("a start within a keyframe", func(n, i, of int) bool { return n == 0 && i < of-1 }),
	leavingOut("a stored keyframe, then the live frames", func(n, _, _ int) bool { return n > 0 && n < 6 }),
	leavingOut("a frame that the camera leaves out", func(n, _, _ int) bool { return n == 11 }),
	leavingOut("a keyframe that the camera cuts short", func(n, i, of int) bool { return n == 20 && i == of-1 }),
	onTheWay("a lost frame", func(n, _, _ int) bool { return n == 11 }),
	onTheWay("a lost keyframe", func(n, _, _ int) bool { return n == 10 }),
	onTheWay("a lost packet within a keyframe", func(n, i, of int) bool { return n == 20 && i == of-2 }),
	onTheWay("a lost last packet", func(n, i, of int) bool { return n == 11 && i == of-1 }),
}
