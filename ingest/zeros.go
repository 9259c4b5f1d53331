package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"bytes"
	"errors"
	"io"
)

// maxTrailer is how many bytes a recorder may add after a slice. It does not escape their zeros.
const maxTrailer = 64

var (
	errZeroed = errors.New("a block of zeros has replaced part of a frame")
	// H.264 and H.265 escape their data, so these never occur within a slice. Yet FFmpeg may decode them with no error.
	threeZeros = []byte{0, 0, 0}
)

// isZeroed reports whether part of a packet has turned to zeros, as a bad sector or an unfinished download does.
func (d *demuxer) isZeroed(p *packet) bool {
	if p.codec != C.AV_CODEC_ID_H264 && p.codec != C.AV_CODEC_ID_HEVC {
		return false
	}
	d.framing.readSideData(p)
	if d.framing.hasZeroedBlock(p.data()) {
		return true
	}
	// Some encoders pad their frames with zeros, so those at the end count only if what follows has suffered too.
	return !d.live && bytes.HasSuffix(p.data(), threeZeros) && (p.isCorrupt() || d.isHarmAhead())
}

func (r *roleReader) hasZeroedBlock(data []byte) bool {
	roleOf, hasSlice := h264Unit, false
	if r.name == "hevc" {
		roleOf = r.h265
	}
	for unit := range units(data, r.lengthBytes) {
		if len(unit) == 0 && r.lengthBytes > 0 { // a length of zero, or padding
			return !hasSlice
		}
		if roleOf(unit).blank {
			continue
		}
		hasSlice = true
		slice, _, _ := bytes.Cut(unit, startCode) // some muxers give several units one length
		slice = bytes.TrimRight(slice, "\x00")
		if bytes.Contains(slice[:max(len(slice)-maxTrailer, 0)], threeZeros) {
			return true
		}
	}
	return false
}

// isHarmAhead reports whether the next packet is zeroed too, or the container has lost its way.
func (d *demuxer) isHarmAhead() bool {
	next, err := d.peek(0)
	if err != nil {
		return !errors.Is(err, io.EOF)
	}
	return d.hasSkipped || len(d.counters) > 0 || d.framing.hasZeroedBlock(next.data())
}
