package nal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// Role is what a packet means to the packets after it.
type Role struct {
	Disposable bool // no frame refers to it
	Resets     bool // the decoder forgets all earlier frames at it, and none that follows is shown before it
	Informs    bool // it brings something beside its picture, such as a new parameter set
	Seam       bool // frames next to it may never be shown
	Blank      bool // it has no picture
}

// Reader follows the packets of one track, whose first must be among them.
type Reader struct {
	codec       string
	intraOnly   bool
	lengthBytes int    // before each unit, or 0 for start codes
	topLayer    int    // of H.265's temporal ones, counted from 1
	parameters  uint32 // the checksum of the last packet's sets that had any
}

// NewReader takes a track's header, as Configure does.
func NewReader(codec string, intraOnly bool, header []byte) *Reader {
	r := &Reader{codec: codec, intraOnly: intraOnly}
	r.Configure(header)
	return r
}

// Configure reads a track's header: bare units, or a record of ISO 14496-15.
func (r *Reader) Configure(header []byte) {
	const h264Length, h265Length, h265Lists = 4, 21, 23
	r.lengthBytes = 0
	switch isBare := hasStartCode(header); {
	case r.codec == H264 && !isBare && len(header) > h264Length:
		r.lengthBytes = int(header[h264Length]&3) + 1
	case r.codec == H265 && !isBare && len(header) >= h265Lists:
		r.lengthBytes = int(header[h265Length]&3) + 1
		for lists := header[h265Lists:]; len(lists) > 3; {
			count := binary.BigEndian.Uint16(lists[1:])
			for lists = lists[3:]; count > 0 && len(lists) > 0; count-- {
				var unit []byte
				unit, lists = cutUnit(lists, 2)
				r.classify(unit)
			}
		}
	case r.codec == H265:
		r.ofUnits(header)
	}
}

// Read returns the role of the next packet.
func (r *Reader) Read(data []byte) Role {
	switch r.codec {
	case H264, H265:
		return r.ofUnits(data)
	case MPEG1, MPEG2:
		return mpeg2Role(data)
	case MPEG4:
		const bidirectional = 2
		picture, isPacked := MPEG4Picture(data)
		return Role{Disposable: len(picture) > 0 && picture[0]>>6 == bidirectional && !isPacked}
	case VP8:
		const shown = 0x10
		return Role{Resets: true, Blank: len(data) == 0 || data[0]&shown == 0}
	default:
		return Role{Disposable: r.intraOnly, Resets: true}
	}
}

// MPEG4Picture returns a packet from its first picture on, and whether a second is packed behind that.
func MPEG4Picture(data []byte) (picture []byte, isPacked bool) {
	code := []byte{0, 0, 1, 0xb6}
	_, picture, _ = bytes.Cut(data, code)
	return picture, bytes.Contains(picture, code)
}

func mpeg2Role(data []byte) (role Role) {
	const picture, lastSlice, extension, matrices, bidirectional = 0, 0xaf, 0xb5, 3, 3
	for unit := range units(data, 0) {
		switch {
		case len(unit) < 3:
		case unit[0] == picture:
			role.Disposable = unit[2]>>3&7 == bidirectional
		case unit[0] <= lastSlice:
			return role
		case unit[0] == extension && unit[1]>>4 == matrices:
			role.Informs = true
		}
	}
	return role
}

func (r *Reader) ofUnits(data []byte) Role {
	role := Role{Blank: true}
	var sum uint32
	for unit := range units(data, r.lengthBytes) {
		c := r.classify(unit)
		role.Seam = role.Seam || c.seam
		if c.parameters {
			role.Informs = true
			sum = crc32.Update(sum, crc32.IEEETable, unit)
		}
		if c.slice {
			role.Disposable = c.disposable && (role.Blank || role.Disposable)
			role.Resets = c.resets && (role.Blank || role.Resets)
			role.Blank = false
		}
	}
	if role.Informs {
		role.Informs = sum != r.parameters // cameras repeat their sets
		r.parameters = sum
	}
	return role
}

// EndOfSequence returns the packet that makes FFmpeg's H.264 decoder give up a frame that it holds back.
func (r *Reader) EndOfSequence() []byte {
	const kind = 10
	data := []byte{0, 0, 0, 1, kind} // which is a start code, or else ends with a length
	if r.lengthBytes > 0 {
		return data[4-r.lengthBytes:]
	}
	return data
}

// ThreeZeros never occur within a slice, since its data is escaped. Yet FFmpeg may decode them with no error.
var ThreeZeros = []byte{0, 0, 0}

// HasZeroedBlock reports whether part of a packet of H.264 or H.265 has turned to zeros.
func (r *Reader) HasZeroedBlock(data []byte) bool {
	const maxTrailer = 64 // the bytes that a recorder may add after a slice, and does not escape
	hasSlice := false
	for unit := range units(data, r.lengthBytes) {
		if len(unit) == 0 && r.lengthBytes > 0 { // a length of zero, or padding
			return !hasSlice
		}
		if !r.classify(unit).slice {
			continue
		}
		hasSlice = true
		slice, _, _ := bytes.Cut(unit, startCode) // some muxers give several units one length
		slice = bytes.TrimRight(slice, "\x00")
		if bytes.Contains(slice[:max(len(slice)-maxTrailer, 0)], ThreeZeros) {
			return true
		}
	}
	return false
}
