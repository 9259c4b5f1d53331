// Package jpeg reads a JPEG's header, and finds the true size of one from RTP. It is not for other programs.
package jpeg

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"slices"
)

// The markers, by their names in the standard.
const (
	SOF0 = 0xc0
	SOF1 = 0xc1
	SOF2 = 0xc2
	DHT  = 0xc4
	SOS  = 0xda
	DQT  = 0xdb
	DRI  = 0xdd
)

// Start and End enclose a picture.
var (
	Start = []byte{0xff, 0xd8}
	End   = []byte{0xff, 0xd9}
)

// Segment is a part of a header.
type Segment struct {
	Marker byte
	Body   []byte
}

// Append writes segments.
func Append(picture []byte, segments ...Segment) []byte {
	for _, s := range segments {
		picture = binary.BigEndian.AppendUint16(append(picture, 0xff, s.Marker), uint16(len(s.Body)+2))
		picture = append(picture, s.Body...)
	}
	return picture
}

// Split returns the segments up to the first SOS, whose bodies lie in data, and what follows them.
func Split(data []byte) (header []Segment, rest []byte) {
	const maxSegments = 256
	data = bytes.TrimPrefix(data, Start)
	for len(data) >= 4 && data[0] == 0xff && len(header) < maxSegments {
		if data[1] == 0xff { // padding
			data = data[1:]
			continue
		}
		marker, end := data[1], 2+int(binary.BigEndian.Uint16(data[2:]))
		if end < 4 || end > len(data) {
			break
		}
		header, data = append(header, Segment{marker, data[4:end]}), data[end:]
		if marker == SOS {
			break
		}
	}
	return header, data
}

// Find returns the first segment with one of the markers, or else one with no body.
func Find(header []Segment, markers ...byte) Segment {
	if i := slices.IndexFunc(header, func(s Segment) bool { return slices.Contains(markers, s.Marker) }); i >= 0 {
		return header[i]
	}
	return Segment{}
}

// StandardTables returns those of the standard's annex K, scaled for a quality as RFC 2435 and Go's encoder both do.
func StandardTables(quality int) (quantization, huffman Segment) {
	var sample bytes.Buffer
	_ = jpeg.Encode(&sample, image.NewRGBA(image.Rect(0, 0, 1, 1)), &jpeg.Options{Quality: quality}) // into memory
	header, _ := Split(sample.Bytes())
	return Find(header, DQT), Find(header, DHT)
}

// HuffmanTables splits the body of a DHT. Each table starts with its class and number.
func HuffmanTables(body []byte) (tables [][]byte) {
	const symbolsAt = 17
	for len(body) >= symbolsAt {
		end := symbolsAt
		for _, count := range body[1:symbolsAt] {
			end += int(count)
		}
		if end > len(body) {
			break
		}
		tables, body = append(tables, body[:end]), body[end:]
	}
	return tables
}
