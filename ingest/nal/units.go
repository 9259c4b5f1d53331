// Package nal tells from the bytes of a coded frame what it means to a decoder. It is not for other programs.
package nal

import (
	"bytes"
	"iter"
)

// The codecs that are told apart, by FFmpeg's names.
const (
	H264  = "h264"
	H265  = "hevc"
	MPEG1 = "mpeg1video"
	MPEG2 = "mpeg2video"
	MPEG4 = "mpeg4"
	VP8   = "vp8"
	VP9   = "vp9"
	AV1   = "av1"
	MJPEG = "mjpeg"
)

// HasUnits reports whether a codec's frames are made of NAL units.
func HasUnits(codec string) bool { return codec == H264 || codec == H265 }

var startCode = []byte{0, 0, 1}

func hasStartCode(data []byte) bool {
	return bytes.HasPrefix(data, startCode) || bytes.HasPrefix(data, []byte{0, 0, 0, 1})
}

// AnnexB appends units, each behind a start code.
func AnnexB(stream []byte, units ...[]byte) []byte {
	for _, unit := range units {
		if len(unit) > 0 {
			stream = append(append(stream, 0, 0, 0, 1), unit...)
		}
	}
	return stream
}

// units goes through those that follow their lengths, or with no lengthBytes their start codes.
func units(data []byte, lengthBytes int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if lengthBytes == 0 {
			_, data, _ = bytes.Cut(data, startCode)
		}
		for len(data) > 0 {
			var unit []byte
			unit, data = cutUnit(data, lengthBytes)
			if !yield(unit) {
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

// class is what the header of a NAL unit says.
type class struct {
	slice      bool
	continues  bool // it is a slice other than its picture's first
	disposable bool
	resets     bool
	seam       bool
	parameters bool
	opens      bool // it can only come first in a frame
	keyframe   bool
	sei        []byte
}

// classify is the one place that knows the types of units.
func (r *Reader) classify(unit []byte) (c class) {
	switch {
	case r.codec == H264 && len(unit) > 0:
		const idr, sei, sps, pps, delimiter, importance = 5, 6, 7, 8, 9, 0x60
		kind := unit[0] & 0x1f
		c.slice = kind >= 1 && kind <= idr
		c.continues = c.slice && len(unit) > 1 && unit[1] < 0x80
		c.disposable = unit[0]&importance == 0
		c.resets = kind == idr
		c.parameters = kind == sps || kind == pps
		c.opens = kind == sps || kind == delimiter
		// Some cameras mark a keyframe by its parameter sets alone. FFmpeg flags what follows if it is none.
		c.keyframe = kind == idr || kind == sps
		if kind == sei {
			c.sei = unit[1:]
		}
	case r.codec == H265 && len(unit) > 1:
		const firstKeyframe, lastBrokenLink, idrAlone, lastKeyframe = 16, 18, 20, 21
		const vps, sps, pps, delimiter, endOfSequence, endOfStream, sei = 32, 33, 34, 35, 36, 37, 39
		kind, layer := unit[0]>>1&0x3f, int(unit[1]&7)
		if kind == sps && len(unit) > 2 {
			r.topLayer = max(r.topLayer, int(unit[2]>>1&7)+1)
		}
		c.slice = kind < vps
		c.continues = c.slice && len(unit) > 2 && unit[2] < 0x80
		// A higher layer may refer to a frame that says it is no reference.
		c.disposable = kind < firstKeyframe && kind%2 == 0 && layer == r.topLayer
		c.resets = kind == idrAlone
		c.seam = kind >= firstKeyframe && kind <= lastBrokenLink || kind == endOfSequence || kind == endOfStream
		c.parameters = kind >= vps && kind <= pps
		c.opens = kind == vps || kind == delimiter
		c.keyframe = kind >= firstKeyframe && kind <= lastKeyframe
		if kind == sei {
			c.sei = unit[2:]
		}
	}
	return c
}

// Content is what a coded frame is, by its units up to the first slice.
type Content struct {
	Picture   bool
	Continues bool // its first slice is not its picture's first
	Opens     bool // nothing of the frame can have come before it
	Starts    bool // it is a keyframe, or a recovery point, which is all that a camera with intra refresh sends
}

// Survey takes a JPEG, or units behind start codes.
func Survey(codec string, data []byte) (content Content) {
	if codec == MJPEG {
		return Content{Picture: len(data) > 0, Opens: true, Starts: true}
	}
	if !hasStartCode(data) {
		return content
	}
	reader := Reader{codec: codec}
	isFirst := true
	for unit := range units(data, 0) {
		if len(bytes.Trim(unit[:min(len(unit), 2)], "\x00")) == 0 { // padding
			continue
		}
		c := reader.classify(unit)
		content.Opens = content.Opens || isFirst && c.opens
		content.Starts = content.Starts || c.keyframe || hasRecoveryPoint(c.sei)
		if c.slice {
			content.Picture, content.Continues = true, c.continues
			break
		}
		isFirst = false
	}
	return content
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
