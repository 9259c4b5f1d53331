package nal

import (
	"bytes"
	"encoding/binary"

	"github.com/streamd-io/streamd/tensor"
)

// OrientationMessage is the display orientation SEI message of H.264 and H.265. One that cancels turns nothing.
type OrientationMessage struct {
	Orientation tensor.Orientation
	Persists    bool // beyond its own picture
}

// Outline is what a packet says outside its slices, and what kind the first of those is.
type Outline struct {
	Message          OrientationMessage
	HasMessage       bool
	Keyframe, Resets bool
}

// ReadOutline does not look through the slices, so its cost does not grow with the picture.
func (r *Reader) ReadOutline(data []byte) (outline Outline) {
	const tailBytes = 32 // FFmpeg's h264_metadata may put its message after the slices
	if r.lengthBytes == 0 {
		_, data, _ = bytes.Cut(data, startCode)
	}
	for hasSlice := false; len(data) > r.lengthBytes; {
		if c := r.classify(data[r.lengthBytes:]); c.slice && !hasSlice {
			outline.Keyframe, outline.Resets, hasSlice = c.keyframe, c.resets, true
			if r.lengthBytes == 0 {
				_, data, _ = bytes.Cut(data[max(len(data)-tailBytes, 0):], startCode)
				continue
			}
		}
		var unit []byte
		unit, data = cutUnit(data, r.lengthBytes)
		if message, has := r.findOrientation(r.classify(unit).sei); has {
			outline.Message, outline.HasMessage = message, true
		}
	}
	return outline
}

// HeaderOrientation returns the message that a track's header has for the whole track, or else one that turns nothing.
func (r *Reader) HeaderOrientation(header []byte) (message OrientationMessage) {
	const h265Lists = 23
	if hasStartCode(header) {
		return r.ReadOutline(header).Message
	}
	if r.codec != H265 {
		return message
	}
	for lists := header[min(h265Lists, len(header)):]; len(lists) > 3; {
		count := binary.BigEndian.Uint16(lists[1:])
		for lists = lists[3:]; count > 0 && len(lists) > 0; count-- {
			var unit []byte
			unit, lists = cutUnit(lists, 2)
			if found, has := r.findOrientation(r.classify(unit).sei); has {
				message = found
			}
		}
	}
	return message
}

// findOrientation walks the messages of an SEI unit, and believes them only if they fill it exactly.
func (r *Reader) findOrientation(messages []byte) (message OrientationMessage, has bool) {
	const displayOrientation, trailingBits = 47, "\x80"
	if bytes.IndexByte(messages, displayOrientation) < 0 { // which spares most units a copy
		return message, false
	}
	messages = bytes.ReplaceAll(bytes.TrimRight(messages, "\x00"), []byte{0, 0, 3}, []byte{0, 0})
	for string(messages) != trailingBits {
		var kind, size int
		kind, messages = cutNumber(messages)
		size, messages = cutNumber(messages)
		if size >= len(messages) {
			return OrientationMessage{}, false
		}
		if kind == displayOrientation {
			message, has = r.parseOrientation(messages[:size])
		}
		messages = messages[size:]
	}
	return message, has
}

// cutNumber reads a type or a size, which is the sum of the bytes up to one below 255.
func cutNumber(data []byte) (number int, rest []byte) {
	for i, part := range data {
		number += int(part)
		if part < 0xff {
			return number, data[i+1:]
		}
	}
	return number, nil
}

// quarterTurns go anticlockwise.
var quarterTurns = [4]tensor.Orientation{
	{}, {FlipX: true, Transpose: true}, {FlipX: true, FlipY: true}, {FlipY: true, Transpose: true},
}

// parseOrientation reads a bit that cancels, two that flip, 16 for the turn after the flips, and how long it lasts.
func (r *Reader) parseOrientation(payload []byte) (message OrientationMessage, isWhole bool) {
	const cancels, flipsX, flipsY, lasting, quarter = 0x80, 0x40, 0x20, 0x10, 1 << 14
	if len(payload) > 0 && payload[0]&cancels != 0 {
		return OrientationMessage{Persists: true}, true
	}
	if len(payload) < 3 {
		return message, false
	}
	angle := binary.BigEndian.Uint16(payload)<<3 | uint16(payload[2]>>5)
	o := quarterTurns[(angle+quarter/2)/quarter]
	o.FlipX = o.FlipX != (payload[0]&flipsX != 0)
	o.FlipY = o.FlipY != (payload[0]&flipsY != 0)
	// H.265 has a flag there. H.264 has a period, whose code starts with a one only if it is zero.
	persists := (payload[2]&lasting != 0) == (r.codec == H265)
	return OrientationMessage{o, persists}, true
}
