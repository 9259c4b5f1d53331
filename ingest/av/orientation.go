package av

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/tensor"
)

const (
	matrixBytes = 9 * 4
	// maxLeading frames may follow a packet and be shown before it. More are a clock that has stepped back.
	maxLeading = 16
)

// Persisting is what a stream's orientation messages have said so far. It is part of a stored format.
type Persisting struct {
	Orientation tensor.Orientation `json:"orientation"`
	// Keyframes counts, up to two, those in a row that have said so.
	Keyframes int `json:"keyframes"`
}

// orientationReader follows the messages, which FFmpeg's decoders forget too soon or too late, and never see in a
// packet that is left out.
type orientationReader struct {
	units *nal.Reader
	// before is for the frames that are shown before the last change, and decoded after it.
	before    tensor.Orientation
	changedAt int64
	leading   int // how many of those may still come
}

// Orient must be given each packet in turn, whether it is decoded or not. It sets the packet's Orientation.
func (t *Track) Orient(p *Packet) {
	if !nal.HasUnits(t.Codec) || t.AsStored || t.orientation() != (tensor.Orientation{}) {
		return
	}
	r := &t.messages
	if r.units == nil {
		r.units = t.NewReader()
		if t.Persisting == (Persisting{}) {
			t.Persisting.Orientation = r.units.HeaderOrientation(t.parameters.ExtraData()).Orientation
		}
	}
	p.ReadNewHeader(r.units)
	outline, before := r.units.ReadOutline(p.Data()), t.Persisting.Orientation
	// After a loss, the rest of a slice may be joined to an SEI unit, and read as any message.
	outline.HasMessage = outline.HasMessage && !p.Is(Corrupt)
	t.Persisting.update(outline, p.IsDamaged())
	p.Orientation = t.Persisting.Orientation
	switch {
	case t.Persisting.Orientation != before:
		r.before, r.changedAt, r.leading = before, p.Pts(), maxLeading
	case r.leading > 0 && p.Pts() != NoTime && p.Pts() < r.changedAt && !outline.Keyframe:
		p.Orientation = r.before
		r.leading--
	default:
		r.leading = 0
	}
	if outline.HasMessage {
		p.Orientation = outline.Message.Orientation
	}
}

// update takes a packet's outline. By the standards a message ends at the next IDR picture, but tools write one only
// at a file's start, and the ffmpeg program keeps to it. So it ends there only where keyframes have been repeating it.
func (s *Persisting) update(outline nal.Outline, isDamaged bool) {
	const repeated = 2
	message := outline.Message
	switch {
	case outline.HasMessage && !message.Persists:
		*s = Persisting{}
	case outline.HasMessage:
		if message.Orientation != s.Orientation {
			*s = Persisting{Orientation: message.Orientation}
		}
		if outline.Keyframe {
			s.Keyframes = min(s.Keyframes+1, repeated)
		}
	case !outline.Resets || isDamaged: // the message may be among what was lost
	case s.Keyframes == repeated:
		*s = Persisting{}
	default:
		s.Keyframes = 0
	}
}

// orientation returns the container's.
func (t *Track) orientation() tensor.Orientation {
	return orientationOf(sideData(t.c().coded_side_data, t.c().nb_coded_side_data, C.AV_PKT_DATA_DISPLAYMATRIX))
}

// turn tags a frame with the orientation that it is to be shown in. The container's overrides a message's.
func (t *Track) turn(f Frame, byMessage tensor.Orientation) {
	if t.AsStored {
		f.setOrientation(tensor.Orientation{})
	} else if nal.HasUnits(t.Codec) {
		f.setOrientation(cmp.Or(t.orientation(), byMessage))
	}
}

func (f Frame) orientation() tensor.Orientation {
	for _, side := range unsafe.Slice(f.c().side_data, f.c().nb_side_data) {
		if side._type == C.AV_FRAME_DATA_DISPLAYMATRIX {
			return orientationOf(unsafe.Slice((*byte)(side.data), side.size))
		}
	}
	return tensor.Orientation{}
}

func (f Frame) setOrientation(o tensor.Orientation) {
	if f.orientation() == o {
		return
	}
	C.av_frame_remove_side_data(f.c(), C.AV_FRAME_DATA_DISPLAYMATRIX)
	side := C.av_frame_new_side_data(f.c(), C.AV_FRAME_DATA_DISPLAYMATRIX, matrixBytes)
	if side == nil {
		return
	}
	const one, lastOne = 1 << 16, 1 << 30
	x, y := int32(one), int32(one)
	if o.FlipX {
		x = -one
	}
	if o.FlipY {
		y = -one
	}
	matrix := [9]int32{0: x, 4: y, 8: lastOne}
	if o.Transpose {
		matrix = [9]int32{1: x, 3: y, 8: lastOne}
	}
	*(*[9]int32)(unsafe.Pointer(side.data)) = matrix
}

// orientationOf reads a display matrix, which takes (p, q) to (ap+cq, bp+dq). An angle would miss mirroring.
func orientationOf(data []byte) tensor.Orientation {
	if len(data) < matrixBytes {
		return tensor.Orientation{}
	}
	m := (*astiav.DisplayMatrix)(unsafe.Pointer(&data[0]))
	a, b, c, d := int32(m[0]), int32(m[1]), int32(m[3]), int32(m[4])
	if math.Abs(float64(a)) >= math.Abs(float64(b)) {
		return tensor.Orientation{FlipX: a < 0, FlipY: d < 0}
	}
	return tensor.Orientation{FlipX: b < 0, FlipY: c < 0, Transpose: true}
}

// sideData lends the bytes of one kind from a list, or returns nil.
func sideData(list *C.AVPacketSideData, count C.int, kind C.enum_AVPacketSideDataType) []byte {
	for _, side := range unsafe.Slice(list, count) {
		if side._type == kind {
			return unsafe.Slice((*byte)(side.data), side.size)
		}
	}
	return nil
}
