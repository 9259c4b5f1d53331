package rtsp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/streamd-io/streamd/ingest/jpeg"
)

// The values of Q up to maxQuality stand for standard tables. Those from firstCustom on name the camera's own.
const maxQuality, firstCustom, neverCached = 99, 128, 255

var errNoTables = errors.New("a JPEG comes without its quantization tables")

// jpegHeader is what RFC 2435 puts before each part of a scan.
type jpegHeader struct {
	offset        int
	is420         bool // and not 4:2:2
	quality       byte
	width, height int
	restarts      []byte         // their interval, if there are any
	tables        []jpeg.Segment // of quantization, one in each
	data          []byte
}

func readJPEGHeader(payload []byte) (h jpegHeader, err error) {
	const mainBytes, restartBytes, withRestarts, lastFieldKind = 8, 4, 64, 3
	if len(payload) < mainBytes {
		return h, errShortPayload
	}
	kind := payload[4]
	if payload[0] > lastFieldKind || kind&^withRestarts > 1 {
		return h, errUnknown
	}
	h = jpegHeader{
		offset: int(binary.BigEndian.Uint32(payload) & 0xffffff), is420: kind&1 != 0, quality: payload[5],
		width: 8 * int(payload[6]), height: 8 * int(payload[7]), data: payload[mainBytes:],
	}
	if kind&withRestarts != 0 {
		if len(h.data) < restartBytes {
			return h, errShortPayload
		}
		h.restarts, h.data = bytes.Clone(h.data[:2]), h.data[restartBytes:]
	}
	if h.offset == 0 && h.quality >= firstCustom && !isJPEGFile(h.data) {
		err = h.readTables()
	}
	return h, err
}

func (h *jpegHeader) readTables() error {
	const headerBytes, maxTables = 4, 3
	if len(h.data) < headerBytes {
		return errShortPayload
	}
	precisions, end := h.data[1], headerBytes+int(binary.BigEndian.Uint16(h.data[2:]))
	if end > len(h.data) {
		return errShortPayload
	}
	tables := h.data[headerBytes:end]
	for i := byte(0); i < maxTables && len(tables) > 0; i++ {
		isWide := precisions >> i & 1
		size := 64 << isWide
		if size > len(tables) {
			return errShortPayload
		}
		h.tables = append(h.tables, jpeg.Segment{Marker: jpeg.DQT, Body: append([]byte{isWide<<4 | i}, tables[:size]...)})
		tables = tables[size:]
	}
	h.data = h.data[end:]
	return nil
}

// headerWriter makes the header that RFC 2435 leaves out, and remembers what a camera need not send again.
type headerWriter struct {
	quantization map[byte][]jpeg.Segment // by Q; under 0 are the last frame's
	huffman      map[byte][]byte         // by class and number
	frame        jpeg.Segment            // the last that ONVIF's extension gave
}

func newHeaderWriter() *headerWriter {
	w := &headerWriter{quantization: map[byte][]jpeg.Segment{}, huffman: map[byte][]byte{}}
	_, standard := jpeg.StandardTables(maxQuality)
	w.keepHuffman(standard)
	return w
}

func (w *headerWriter) keepHuffman(segment jpeg.Segment) {
	const classAndNumber = 0x13
	for _, table := range jpeg.HuffmanTables(segment.Body) {
		w.huffman[table[0]&classAndNumber] = bytes.Clone(table)
	}
}

// write appends a header. The segments of ONVIF's extension take the place of those that h implies.
func (w *headerWriter) write(picture []byte, h jpegHeader, extension []byte) ([]byte, error) {
	given, scan := jpeg.Split(extension)
	tables := w.tablesOf(h)
	var own, others []jpeg.Segment
	for _, segment := range given {
		switch segment.Marker {
		case jpeg.DHT:
			w.keepHuffman(segment)
		case jpeg.DQT:
			own = append(own, jpeg.Segment{Marker: jpeg.DQT, Body: bytes.Clone(segment.Body)})
		case jpeg.SOF0, jpeg.SOF1, jpeg.SOF2:
			w.frame = jpeg.Segment{Marker: segment.Marker, Body: bytes.Clone(segment.Body)}
		case jpeg.SOS:
		default:
			others = append(others, segment)
		}
	}
	if len(tables)+len(own) == 0 {
		return picture, errNoTables
	}
	tables = latestTables(slices.Concat(tables, own))
	w.quantization[0] = tables
	picture = jpeg.Append(append(picture, jpeg.Start...), others...)
	picture = jpeg.Append(picture, tables...)
	for _, name := range slices.Sorted(maps.Keys(w.huffman)) {
		picture = jpeg.Append(picture, jpeg.Segment{Marker: jpeg.DHT, Body: w.huffman[name]})
	}
	if h.restarts != nil && jpeg.Find(given, jpeg.DRI).Body == nil {
		picture = jpeg.Append(picture, jpeg.Segment{Marker: jpeg.DRI, Body: h.restarts})
	}
	frame := jpeg.Find(given, jpeg.SOF0, jpeg.SOF1, jpeg.SOF2)
	if frame.Body == nil {
		frame = w.frameOf(h, len(tables))
	}
	if start := jpeg.Find(given, jpeg.SOS); start.Body != nil {
		return append(jpeg.Append(picture, frame, start), scan...), nil
	}
	return jpeg.Append(picture, frame, startOfScan(frame.Body)), nil
}

func (w *headerWriter) tablesOf(h jpegHeader) []jpeg.Segment {
	switch {
	case h.quality == neverCached:
		return h.tables
	case h.tables != nil:
		w.quantization[h.quality] = h.tables
	case h.quality > 0 && h.quality <= maxQuality && w.quantization[h.quality] == nil:
		standard, _ := jpeg.StandardTables(int(h.quality))
		w.quantization[h.quality] = latestTables([]jpeg.Segment{standard})
	}
	return w.quantization[h.quality]
}

// latestTables returns a segment for each quantization table, with the last of those that have the same number.
func latestTables(segments []jpeg.Segment) []jpeg.Segment {
	var tables [4]jpeg.Segment
	for _, segment := range segments {
		for body := segment.Body; len(body) > 0; {
			size := min(1+64<<(body[0]>>4&1), len(body))
			tables[body[0]&3], body = jpeg.Segment{Marker: jpeg.DQT, Body: body[:size]}, body[size:]
		}
	}
	return slices.DeleteFunc(tables[:], func(s jpeg.Segment) bool { return s.Body == nil })
}

func (w *headerWriter) frameOf(h jpegHeader, tables int) jpeg.Segment {
	if h.width == 0 && h.height == 0 && w.frame.Body != nil {
		return w.frame
	}
	const bits, components = 8, 3
	sampling, lastTable := byte(0x21), byte(max(tables, 1)-1)
	if h.is420 {
		sampling = 0x22
	}
	body := binary.BigEndian.AppendUint16([]byte{bits}, uint16(h.height))
	body = binary.BigEndian.AppendUint16(body, uint16(h.width))
	body = append(body, components, 1, sampling, 0, 2, 0x11, min(1, lastTable), 3, 0x11, min(2, lastTable))
	return jpeg.Segment{Marker: jpeg.SOF0, Body: body}
}

// startOfScan names the components of a frame, of which all but the first use the second Huffman tables.
func startOfScan(frame []byte) jpeg.Segment {
	const componentsAt, maxComponents, lastCoefficient = 6, 4, 63
	body, tables := []byte{0}, byte(0)
	for i := componentsAt; i < len(frame) && body[0] < maxComponents; i += 3 {
		body, tables = append(body, frame[i], tables), 0x11
		body[0]++
	}
	return jpeg.Segment{Marker: jpeg.SOS, Body: append(body, 0, lastCoefficient, 0)}
}
