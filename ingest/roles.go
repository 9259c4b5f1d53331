package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"unsafe"
)

// role is what a packet means to the packets after it.
type role struct {
	disposable bool // no frame refers to it
	resets     bool // the decoder forgets all earlier frames at it, and none that follows is shown before it
	informs    bool // it brings something beside its picture, such as a new parameter set
	seam       bool // frames next to it may never be shown
	blank      bool // it has no picture
}

// roleReader follows the packets of one track, whose first must be among them.
type roleReader struct {
	name        string
	isPictures  bool
	lengthBytes int    // before each unit of H.264 or H.265, or 0 for start codes
	topLayer    int    // of H.265's temporal ones, counted from 1
	parameters  uint32 // the checksum of the last packet's sets that had any
}

func newRoleReader(t *track) roleReader {
	r := roleReader{name: codecName(t.codec.codec_id)}
	if descriptor := C.avcodec_descriptor_get(t.codec.codec_id); descriptor != nil {
		r.isPictures = descriptor.props&C.AV_CODEC_PROP_INTRA_ONLY != 0
	}
	r.configure(unsafe.Slice((*byte)(t.codec.extradata), t.codec.extradata_size))
	return r
}

// configure reads a track's header: bare units, or a record of ISO 14496-15.
func (r *roleReader) configure(header []byte) {
	const h264Length, h265Length, h265Lists = 4, 21, 23
	switch isBare := hasStartCode(header); {
	case r.name == "h264" && !isBare && len(header) > h264Length:
		r.lengthBytes = int(header[h264Length]&3) + 1
	case r.name == "hevc" && !isBare && len(header) >= h265Lists:
		r.lengthBytes = int(header[h265Length]&3) + 1
		for lists := header[h265Lists:]; len(lists) > 3; {
			count := binary.BigEndian.Uint16(lists[1:])
			for lists = lists[3:]; count > 0 && len(lists) > 0; count-- {
				var unit []byte
				unit, lists = cutUnit(lists, 2)
				r.h265(unit)
			}
		}
	case r.name == "hevc":
		r.lengthBytes = 0
		r.ofUnits(header, r.h265)
	default:
		r.lengthBytes = 0
	}
}

func (r *roleReader) read(p *packet) role {
	informs := r.readSideData(p)
	found := r.ofData(p.data())
	found.informs = found.informs || informs
	return found
}

// readSideData reports whether any of it changes the decoder.
func (r *roleReader) readSideData(p *packet) (informs bool) {
	for _, side := range unsafe.Slice(p.side_data, p.side_data_elems) {
		if side._type == C.AV_PKT_DATA_NEW_EXTRADATA {
			r.configure(unsafe.Slice((*byte)(side.data), side.size))
		}
		informs = informs || changesDecoder(side)
	}
	return informs
}

func changesDecoder(side C.AVPacketSideData) bool {
	return side._type == C.AV_PKT_DATA_NEW_EXTRADATA || side._type == C.AV_PKT_DATA_PALETTE || side._type == C.AV_PKT_DATA_PARAM_CHANGE
}

func (r *roleReader) ofData(data []byte) role {
	switch r.name {
	case "h264":
		return r.ofUnits(data, h264Unit)
	case "hevc":
		return r.ofUnits(data, r.h265)
	case "mpeg1video", "mpeg2video":
		return mpeg2Role(data)
	case "mpeg4":
		const bidirectional = 2
		_, picture, _ := bytes.Cut(data, mpeg4Picture)
		return role{disposable: len(picture) > 0 && picture[0]>>6 == bidirectional && !bytes.Contains(picture, mpeg4Picture)}
	case "vp8":
		const shown = 0x10
		return role{resets: true, blank: len(data) == 0 || data[0]&shown == 0}
	default:
		return role{disposable: r.isPictures, resets: true}
	}
}

var mpeg4Picture = []byte{0, 0, 1, 0xb6}

func mpeg2Role(data []byte) (found role) {
	const picture, lastSlice, extension, matrices, bidirectional = 0, 0xaf, 0xb5, 3, 3
	for unit := range units(data, 0) {
		switch {
		case len(unit) < 3:
		case unit[0] == picture:
			found.disposable = unit[2]>>3&7 == bidirectional
		case unit[0] <= lastSlice:
			return found
		case unit[0] == extension && unit[1]>>4 == matrices:
			found.informs = true
		}
	}
	return found
}

// ofUnits adds up the roles of a packet's units. Those that inform are parameter sets, which cameras repeat.
func (r *roleReader) ofUnits(data []byte, roleOf func(unit []byte) role) role {
	all, sum := role{disposable: true, resets: true, blank: true}, uint32(0)
	for unit := range units(data, r.lengthBytes) {
		one := roleOf(unit)
		if all.seam = all.seam || one.seam; one.informs {
			all.informs, sum = true, crc32.Update(sum, crc32.IEEETable, unit)
		}
		if !one.blank {
			all.disposable, all.resets, all.blank = all.disposable && one.disposable, all.resets && one.resets, false
		}
	}
	if all.informs {
		all.informs, r.parameters = sum != r.parameters, sum
	}
	all.disposable, all.resets = all.disposable && !all.blank, all.resets && !all.blank
	return all
}

func h264Unit(unit []byte) role {
	const idr, sps, pps, importance = 5, 7, 8, 0x60
	if len(unit) == 0 {
		return role{blank: true}
	}
	kind := unit[0] & 0x1f
	return role{disposable: unit[0]&importance == 0, resets: kind == idr, informs: kind == sps || kind == pps, blank: kind == 0 || kind > idr}
}

// h265 goes by the top layer only, since a higher layer may refer to a frame that says it is no reference.
func (r *roleReader) h265(unit []byte) role {
	const firstKeyframe, lastBrokenLink, idrAlone, vps, sps, pps, endOfSequence, endOfStream = 16, 18, 20, 32, 33, 34, 36, 37
	if len(unit) < 2 {
		return role{blank: true}
	}
	kind, layer := unit[0]>>1&0x3f, int(unit[1]&7)
	if kind == sps && len(unit) > 2 {
		r.topLayer = max(r.topLayer, int(unit[2]>>1&7)+1)
	}
	return role{
		disposable: kind < firstKeyframe && kind%2 == 0 && layer == r.topLayer, resets: kind == idrAlone, informs: kind >= vps && kind <= pps,
		seam: kind >= firstKeyframe && kind <= lastBrokenLink || kind == endOfSequence || kind == endOfStream, blank: kind >= vps,
	}
}

// units goes through those that follow their lengths, or with no lengthBytes their start codes.
func units(data []byte, lengthBytes int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if lengthBytes == 0 {
			_, data, _ = bytes.Cut(data, startCode)
		}
		for len(data) > 0 {
			var unit []byte
			if unit, data = cutUnit(data, lengthBytes); !yield(unit) {
				return
			}
		}
	}
}

func cutUnit(data []byte, lengthBytes int) (unit, rest []byte) {
	if lengthBytes == 0 {
		unit, rest, _ = bytes.Cut(data, startCode)
		return unit, rest
	}
	length, start := 0, min(lengthBytes, len(data))
	for _, digit := range data[:start] {
		length = length<<8 | int(digit)
	}
	end := min(start+length, len(data))
	return data[start:end], data[end:]
}
