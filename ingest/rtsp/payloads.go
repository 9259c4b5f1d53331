package rtsp

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/streamd-io/streamd/ingest/nal"
)

var (
	// errUnknown is that of a packet that is left out, and may do no harm.
	errUnknown      = errors.New("a packet is of an unknown type")
	errShortPayload = errors.New("a packet is shorter than it says")
	errNoBeginning  = errors.New("a fragment has no beginning")
	errFlagged      = errors.New("a packet is flagged as damaged")
	errInterleaved  = errors.New("its units are interleaved")

	startCode = []byte{0, 0, 1}
)

// unitReader unpacks NAL units by RFC 6184 or 7798. gortsplib's readers refuse a frame with many slices or no marker.
type unitReader struct {
	codec               string
	headerBytes         int
	aggregate, fragment byte
	mask, shift         byte // of the type, in the header's first byte

	hasDON bool // units have decoding order numbers
	don    *uint16

	inFragment bool
	seemsEnded bool // the last fragment was shorter than the one before it
	lastBytes  int
	setsEndBit bool
}

func newUnitReader(codec string, hasDON bool) *unitReader {
	if codec == nal.H264 {
		return &unitReader{codec: codec, hasDON: hasDON, headerBytes: 1, aggregate: 24, fragment: 28, mask: 0x1f}
	}
	return &unitReader{codec: codec, hasDON: hasDON, headerBytes: 2, aggregate: 48, fragment: 49, mask: 0x3f, shift: 1}
}

// The flags in a fragment's header.
const startBit, endBit = 0x80, 0x40

// read appends what a payload holds, with a start code before each unit. It reports whether that continues a unit.
func (r *unitReader) read(frame, payload []byte) (_ []byte, continues bool, err error) {
	payload = trimStartCode(payload)
	if len(payload) <= r.headerBytes { // padding, or the end of a sequence
		return frame, false, nil
	}
	const forbiddenBit, lastInterleaved = 0x80, 29
	header, body := payload[:r.headerBytes], payload[r.headerBytes:]
	kind := header[0] >> r.shift & r.mask
	isSingle := kind != r.aggregate && kind != r.fragment
	switch {
	case isSingle && r.codec == nal.H264 && r.hasDON && kind > r.aggregate && kind <= lastInterleaved:
		return frame, false, errInterleaved
	case isSingle && nal.PlaceOf(r.codec, payload) == nal.Unknown, r.codec == nal.H265 && header[0]&1 != 0:
		return frame, false, errUnknown
	case header[0]&forbiddenBit != 0:
		return frame, false, errFlagged
	case kind == r.fragment:
		return r.readFragment(frame, header, body)
	}
	r.inFragment = false
	if body, err = r.skipDON(body); err != nil {
		return frame, false, err
	}
	if isSingle {
		return append(nal.AnnexB(frame, header), body...), false, nil
	}
	frame, err = r.readAggregate(frame, body)
	return frame, false, err
}

func trimStartCode(payload []byte) []byte {
	if bytes.HasPrefix(payload, []byte{0, 0, 0, 1}) {
		return payload[4:]
	}
	return bytes.TrimPrefix(payload, startCode)
}

func (r *unitReader) readFragment(frame, header, body []byte) (_ []byte, continues bool, err error) {
	flags, body := body[0], body[1:]
	continues = flags&startBit == 0
	if continues && !r.inFragment {
		return frame, true, errNoBeginning
	}
	r.seemsEnded, r.lastBytes = continues && len(body) < r.lastBytes, len(body)
	if !continues {
		if body, err = r.skipDON(body); err != nil {
			return frame, false, err
		}
		frame = nal.AnnexB(frame, header)
		frame[len(frame)-r.headerBytes] = header[0]&^(r.mask<<r.shift) | flags&r.mask<<r.shift
		r.lastBytes = len(body)
	}
	r.inFragment = flags&endBit == 0
	r.setsEndBit = r.setsEndBit || continues && !r.inFragment
	return append(frame, body...), continues, nil
}

func (r *unitReader) readAggregate(frame, units []byte) ([]byte, error) {
	for isFirst := true; len(units) > 2; isFirst = false {
		end := 2 + int(binary.BigEndian.Uint16(units))
		if end > len(units) {
			if !isFirst && (units[2] >= 0x80 || nal.PlaceOf(r.codec, units[2:]) == nal.Unknown) { // padding
				break
			}
			return frame, errShortPayload
		}
		frame, units = nal.AnnexB(frame, trimStartCode(units[2:end])), units[end:]
		if r.don != nil && len(units) > 0 { // the difference to the next unit's number
			units = units[1:]
		}
	}
	return frame, nil
}

// skipDON passes over H.265's DONL field, and refuses a unit that is out of order.
func (r *unitReader) skipDON(body []byte) ([]byte, error) {
	if !r.hasDON || r.codec != nal.H265 {
		return body, nil
	}
	if len(body) < 2 {
		return nil, errShortPayload
	}
	last := r.don
	r.don = new(binary.BigEndian.Uint16(body))
	if last != nil && int16(*r.don-*last) < 0 {
		return nil, errInterleaved
	}
	return body[2:], nil
}

// lacksEnd reports whether a unit would be cut short if no more of it came. Some cameras never set the end bit.
func (r *unitReader) lacksEnd() bool { return r.inFragment && r.setsEndBit && !r.seemsEnded }
