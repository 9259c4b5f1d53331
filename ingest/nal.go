package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"bytes"
	"slices"
)

var startCode = []byte{0, 0, 1}

func hasStartCode(data []byte) bool {
	return bytes.HasPrefix(data, startCode) || bytes.HasPrefix(data, []byte{0, 0, 0, 1})
}

// annexB appends units, each behind a start code.
func annexB(stream []byte, units ...[]byte) []byte {
	for _, unit := range units {
		if len(unit) > 0 {
			stream = append(append(append(stream, 0), startCode...), unit...)
		}
	}
	return stream
}

// nalKind is what a unit of H.264 or H.265 means for joining a stream.
type nalKind struct {
	slice bool
	// continues is true of a slice other than its picture's first.
	continues bool
	// opens is true of what can only come first in a frame.
	opens bool
	// starts is true of a keyframe, and of a recovery point, which is all that a camera with intra refresh sends.
	starts bool
}

func kindOf(codec C.enum_AVCodecID, unit []byte) nalKind {
	if len(unit) < 2 {
		return nalKind{}
	}
	if codec == C.AV_CODEC_ID_H264 {
		const idr, sei, sps, delimiter = 5, 6, 7, 9
		kind := unit[0] & 0x1f
		// Some cameras mark a keyframe by its parameter sets alone. FFmpeg flags what follows if it is none.
		isSlice := kind >= 1 && kind <= idr
		return nalKind{isSlice, isSlice && unit[1] < 0x80, kind == sps || kind == delimiter, kind == idr || kind == sps || kind == sei && hasRecoveryPoint(unit[1:])}
	}
	const firstKeyframe, lastKeyframe, vps, delimiter, sei = 16, 21, 32, 35, 39
	kind := unit[0] >> 1 & 0x3f
	return nalKind{kind < vps, kind < vps && len(unit) > 2 && unit[2] < 0x80, kind == vps || kind == delimiter, kind >= firstKeyframe && kind <= lastKeyframe || kind == sei && hasRecoveryPoint(unit[2:])}
}

// hasRecoveryPoint walks the messages of an SEI unit, as far as their types and sizes fit one byte.
func hasRecoveryPoint(messages []byte) bool {
	const recoveryPoint, longer = 6, 0xff
	messages = bytes.ReplaceAll(messages, []byte{0, 0, 3}, []byte{0, 0})
	for len(messages) > 2 && messages[0] != recoveryPoint && max(messages[0], messages[1]) != longer {
		messages = messages[min(2+int(messages[1]), len(messages)):]
	}
	return len(messages) > 2 && messages[0] == recoveryPoint
}

// predicted has the codecs whose keyframes FFmpeg is sure to flag. Those of pictures have nothing but keyframes.
var predicted = []string{"h264", "hevc", "vp8", "vp9", "av1", "mpeg1video", "mpeg2video", "mpeg4"}

// canStart reports whether decoding can start at a packet. From anywhere else, FFmpeg would emit grey frames.
func (p *packet) canStart() bool {
	if p.flags&C.AV_PKT_FLAG_KEY != 0 || !slices.Contains(predicted, codecName(p.codec)) {
		return true
	}
	data := p.data()
	if p.codec != C.AV_CODEC_ID_H264 && p.codec != C.AV_CODEC_ID_HEVC || !hasStartCode(data) {
		return false
	}
	return survey(p.codec, data).starts
}

// content is what a coded frame is, by its units up to the first slice.
type content struct{ picture, continues, opens, starts bool }

func survey(codec C.enum_AVCodecID, data []byte) (c content) {
	if codec == C.AV_CODEC_ID_MJPEG {
		return content{picture: len(data) > 0, opens: true, starts: true}
	}
	isFirst := true
	for unit := range bytes.SplitSeq(data, startCode) {
		if len(bytes.Trim(unit[:min(len(unit), 2)], "\x00")) == 0 { // before the first start code
			continue
		}
		kind := kindOf(codec, unit)
		c.opens, c.starts, isFirst = c.opens || isFirst && kind.opens, c.starts || kind.starts, false
		if kind.slice {
			c.picture, c.continues = true, kind.continues
			break
		}
	}
	return c
}
