package nal

import "bytes"

// Place is where a unit stands in its frame.
type Place int

// The places. A unit that no decoder knows, or that is no unit at all, is Unknown.
const (
	Unknown    Place = iota
	FirstSlice       // of a picture
	LaterSlice
	Parameters // a set, for the next slice
	Prefix     // another unit that belongs to the next slice
	Suffix     // one that belongs to the last
)

// PlaceOf takes the start of a unit of H.264 or H.265: its header and, for a slice, one more byte.
func PlaceOf(codec string, unit []byte) Place {
	var head [3]byte
	copy(head[:], unit)
	if codec == H264 {
		return h264Place(head[0]&0x1f, head[1])
	}
	kind, layer, temporal := head[0]>>1&0x3f, head[0]&1<<5|head[1]>>3, head[1]&7
	if layer != 0 || temporal == 0 {
		return Unknown
	}
	return h265Place(kind, head[2])
}

func slicePlace(firstByte byte) Place {
	if firstByte >= 0x80 {
		return FirstSlice
	}
	return LaterSlice
}

func h264Place(kind, firstByte byte) Place {
	const slice, idr, sei, sps, pps, delimiter, endOfSequence, filler = 1, 5, 6, 7, 8, 9, 10, 12
	switch {
	case kind == slice, kind == idr:
		return slicePlace(firstByte)
	case kind == sps, kind == pps:
		return Parameters
	case kind == sei, kind == delimiter:
		return Prefix
	case kind >= endOfSequence && kind <= filler:
		return Suffix
	default:
		return Unknown
	}
}

func h265Place(kind, firstByte byte) Place {
	const lastPredicted, firstKeyframe, lastKeyframe = 9, 16, 21
	const vps, pps, delimiter, sei, suffixSEI = 32, 34, 35, 39, 40
	switch {
	case kind <= lastPredicted, kind >= firstKeyframe && kind <= lastKeyframe:
		return slicePlace(firstByte)
	case kind >= vps && kind <= pps:
		return Parameters
	case kind == delimiter, kind == sei:
		return Prefix
	case kind > delimiter && kind <= suffixSEI:
		return Suffix
	default:
		return Unknown
	}
}

// OpensSequence reports whether units behind start codes hold an H.264 SPS or an H.265 VPS, going by their fixed bits.
func OpensSequence(codec string, data []byte) bool {
	const h264Profiles, sps = "\x42\x4d\x58\x64\x6e\x7a\xf4", 7
	for unit := range units(data, 0) {
		switch {
		case len(unit) < 6:
		case codec == H264 && unit[0]&0x9f == sps && unit[2]&3 == 0 && bytes.IndexByte([]byte(h264Profiles), unit[1]) >= 0:
			return true
		case codec == H265 && unit[0] == 0x40 && unit[1] == 1 && unit[4] == 0xff && unit[5] == 0xff:
			return true
		}
	}
	return false
}

// BeginsWithSets reports whether a frame of units behind start codes has parameter sets before its first slice.
func BeginsWithSets(codec string, frame []byte) bool {
	for {
		_, unit, found := bytes.Cut(frame, startCode)
		if place := PlaceOf(codec, unit); !found || place == Parameters || place == FirstSlice {
			return place == Parameters
		}
		frame = unit
	}
}
