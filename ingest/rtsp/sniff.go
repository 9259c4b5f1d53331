package rtsp

import (
	"bytes"

	"github.com/streamd-io/streamd/ingest/jpeg"
	"github.com/streamd-io/streamd/ingest/nal"
)

// otherCodec returns the codec, other than one, in which a payload would begin a frame, or "".
// If it opens a stream of that codec, there is no doubt.
func otherCodec(than string, payload []byte) (codec string, opens bool) {
	if than != nal.MJPEG && beginsJPEG(payload) {
		return nal.MJPEG, true
	}
	for _, each := range []string{nal.H264, nal.H265} {
		if each == than {
			continue
		}
		units, _, err := newUnitReader(each, false).read(nil, payload)
		if err != nil || len(units) == 0 {
			continue
		}
		if nal.OpensSequence(each, units) {
			return each, true
		}
		if place := nal.PlaceOf(each, trimStartCode(units)); place == nal.FirstSlice || place == nal.Prefix {
			codec = each
		}
	}
	return codec, false
}

func beginsJPEG(payload []byte) bool {
	const minBytes = 24 // a vendor's short message may start with zeros too
	h, err := readJPEGHeader(payload)
	isPlausible := err == nil && h.offset == 0 && payload[0] == 0 && h.width > 0 && h.height > 0
	hasTables := h.quality > 0 && h.quality <= maxQuality || len(h.tables) > 0
	return len(payload) >= minBytes && (isPlausible && hasTables || isJPEGFile(payload))
}

func isJPEGFile(data []byte) bool {
	return bytes.HasPrefix(data, jpeg.Start) && len(data) > 2 && data[2] == 0xff
}
