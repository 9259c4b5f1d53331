package rtsp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/bluenviron/gortsplib/v5/pkg/format/rtpmjpeg"
	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/nal"
)

// depacketizer appends what a packet adds to a frame.
type depacketizer func(frame []byte, packet *rtp.Packet) ([]byte, error)

// nalPayload is how RFC 6184 or 7798 packs units. gortsplib's readers refuse a frame with many slices or no end mark.
type nalPayload struct {
	headerBytes         int
	aggregate, fragment byte
	mask, shift         byte // of the type, in the header's first byte
}

var (
	h264Payload = nalPayload{headerBytes: 1, aggregate: 24, fragment: 28, mask: 0x1f}
	h265Payload = nalPayload{headerBytes: 2, aggregate: 48, fragment: 49, mask: 0x3f, shift: 1}

	errShortPayload = errors.New("a packet is shorter than it says")
)

func (n nalPayload) depacketizer() depacketizer {
	inFragment := false
	return func(frame []byte, packet *rtp.Packet) ([]byte, error) {
		payload := packet.Payload
		if len(payload) <= n.headerBytes { // padding, or the end of a sequence
			return frame, nil
		}
		header, body := payload[:n.headerBytes], payload[n.headerBytes:]
		continues := inFragment
		inFragment = false
		switch kind := header[0] >> n.shift & n.mask; {
		case kind < n.aggregate:
			return nal.AnnexB(frame, payload), nil
		case kind == n.aggregate:
			return appendAggregate(frame, body)
		case kind != n.fragment:
			return nil, fmt.Errorf("a packet is of the unknown type %d", kind)
		}
		const starts, ends = 0x80, 0x40
		inFragment = body[0]&ends == 0
		if body[0]&starts != 0 {
			frame = nal.AnnexB(frame, header)
			frame[len(frame)-n.headerBytes] = header[0]&^(n.mask<<n.shift) | body[0]&n.mask<<n.shift
		} else if !continues {
			return nil, errors.New("a fragment has no beginning")
		}
		return append(frame, body[1:]...), nil
	}
}

func appendAggregate(frame, units []byte) ([]byte, error) {
	for len(units) > 2 {
		end := 2 + int(binary.BigEndian.Uint16(units))
		if end > len(units) {
			return nil, errShortPayload
		}
		frame, units = nal.AnnexB(frame, units[2:end]), units[end:]
	}
	return frame, nil
}

// jpegDepacketizer adds RFC 2435's restart markers, which many cameras use, to gortsplib's reader.
func jpegDepacketizer() depacketizer {
	const typeAt, mainHeader, restartHeader, withRestarts = 4, 8, 4, 64
	decoder := &rtpmjpeg.Decoder{}
	_ = decoder.Init() // it has nothing to check
	return func(_ []byte, packet *rtp.Packet) ([]byte, error) {
		plain := *packet
		var interval []byte
		if payload := packet.Payload; len(payload) > mainHeader+restartHeader && payload[typeAt]&0xc0 == withRestarts {
			interval = append([]byte{0xff, 0xdd, 0, 4}, payload[mainHeader:mainHeader+2]...)
			plain.Payload = slices.Concat(payload[:mainHeader], payload[mainHeader+restartHeader:])
			plain.Payload[typeAt] -= withRestarts
		}
		picture, err := decoder.Decode(&plain)
		switch {
		case errors.Is(err, rtpmjpeg.ErrMorePacketsNeeded):
			return nil, nil
		case err != nil:
			return nil, err
		default:
			return slices.Insert(picture, 2, interval...), nil
		}
	}
}
