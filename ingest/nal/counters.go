package nal

import (
	"bytes"
	"encoding/binary"
)

// Counter is a number that starts again at its period, which is 0 if the stream has no such number.
type Counter struct{ Value, Period int }

// Counters are how an encoder has numbered a picture.
type Counters struct {
	Frame Counter // H.264's frame_num, which grows by one after each reference
	Order Counter // of display

	Reference     bool
	MaySkip       bool // the encoder is allowed gaps in Frame
	Restarts      bool // both counters begin again at this picture
	RestartsAfter bool // they do so once it is decoded
	Field, Bottom bool
}

// CounterReader reads them from the packets of H.264, H.265, MPEG-1 and MPEG-2.
type CounterReader struct {
	codec       string
	lengthBytes int
	sequences   map[int]sequenceSet
	pictures    map[int]pictureSet
}

// sequenceSet and pictureSet have what it takes of the parameter sets to find the counters in a slice.
type sequenceSet struct {
	frameBits, orderBits                       int
	hasChroma, hasPlanes, hasFields, hasDeltas bool
	maySkip                                    bool
}

type pictureSet struct {
	sequence, extraBits                     int
	references                              [2]int
	hasBottomOrder, hasRedundant, hasOutput bool
	weighsP, weighsB                        bool
}

// NewCounterReader takes a track's header, as Configure does.
func NewCounterReader(codec string, header []byte) *CounterReader {
	r := &CounterReader{codec: codec, sequences: map[int]sequenceSet{}, pictures: map[int]pictureSet{}}
	r.Configure(header)
	return r
}

// Configure reads a track's header: bare units, or a record of ISO 14496-15.
func (r *CounterReader) Configure(header []byte) {
	const h264Lists, h265Lists = 5, 23
	r.lengthBytes = NewReader(r.codec, false, header).lengthBytes
	switch {
	case r.lengthBytes == 0:
		r.Read(header)
	case r.codec == H264:
		lists := header[h264Lists:]
		for _, mask := range []byte{0x1f, 0xff} {
			if len(lists) > 0 {
				lists = r.readList(lists[1:], int(lists[0]&mask))
			}
		}
	default:
		for lists := header[h265Lists:]; len(lists) > 3; {
			lists = r.readList(lists[3:], int(binary.BigEndian.Uint16(lists[1:])))
		}
	}
}

func (r *CounterReader) readList(list []byte, count int) (rest []byte) {
	for ; count > 0 && len(list) > 0; count-- {
		var unit []byte
		unit, list = cutUnit(list, 2)
		r.readUnit(unit)
	}
	return list
}

// Read returns those of a packet's first picture, if it has one that can be read. It stops at that one's header.
func (r *CounterReader) Read(data []byte) (_ Counters, found bool) {
	if r.codec == MPEG1 || r.codec == MPEG2 {
		return mpeg2Counters(data)
	}
	for len(data) > 0 && HasUnits(r.codec) {
		var unit []byte
		if r.lengthBytes > 0 {
			unit, data = cutUnit(data, r.lengthBytes)
		} else { // to find a unit's end would be to search all of a slice
			_, data, _ = bytes.Cut(data, startCode)
			unit = data
		}
		if counters, found := r.readUnit(unit); found {
			return counters, true
		}
	}
	return Counters{}, false
}

func (r *CounterReader) readUnit(unit []byte) (_ Counters, found bool) {
	const longestHeader = 4096
	b := &bitReader{data: unit[:min(len(unit), longestHeader)]}
	if r.codec == H264 {
		return r.readH264(b)
	}
	return r.readH265(b)
}

// setsOf reads which parameter sets a slice names, and fails if one has not come.
func (r *CounterReader) setsOf(b *bitReader) (sequenceSet, pictureSet) {
	picture, hasPicture := r.pictures[b.golomb()]
	sequence, hasSequence := r.sequences[picture.sequence]
	b.failed = b.failed || !hasPicture || !hasSequence
	return sequence, picture
}

func (b *bitReader) counter(bits int) Counter { return Counter{b.bits(bits), 1 << bits} }

func mpeg2Counters(data []byte) (_ Counters, found bool) {
	const orderBits = 10
	before, picture, _ := bytes.Cut(data, []byte{0, 0, 1, 0})
	if len(picture) < 2 {
		return Counters{}, false
	}
	order := Counter{int(binary.BigEndian.Uint16(picture) >> (16 - orderBits)), 1 << orderBits}
	return Counters{Order: order, Restarts: bytes.Contains(before, []byte{0, 0, 1, 0xb8})}, true
}
