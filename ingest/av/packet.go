package av

// #include <libavcodec/avcodec.h>
import "C"

import (
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/tensor"
)

// Packet is one coded frame, which its holder must free.
type Packet struct {
	astiav.Packet
	Codec               string
	Arrival, CameraTime time.Time
	Gap                 Gap  // just before it
	Zeroed              bool // part of it is, which is why it is corrupt
	// Orientation is what the stream's messages say of its frame.
	Orientation tensor.Orientation

	grid *grid // if it holds the tiles of one
}

// Gap is a break in a stream.
type Gap struct {
	Broken     bool
	Lost, Late int64 // frames that did not come whole, and that came while the decoder was behind
	// Unexplained frames would fit into a skip of the clock, which is a pause unless the pictures' numbers skip too.
	Unexplained int64
}

// Add joins another gap to this one.
func (g *Gap) Add(other Gap) {
	g.Broken, g.Lost, g.Late = g.Broken || other.Broken, g.Lost+other.Lost, g.Late+other.Late
}

// The flags of a packet.
const (
	Key     = astiav.PacketFlagKey
	Corrupt = astiav.PacketFlagCorrupt
	Hidden  = astiav.PacketFlagDiscard // it is decoded and not shown, as by an edit list
)

// NewPacket copies data into a packet that has just arrived.
func NewPacket(codec string, data []byte) *Packet {
	p := &Packet{Packet: *astiav.AllocPacket(), Codec: codec, Arrival: time.Now()}
	_ = p.AllocPayload(len(data)) // only memory can fail it. FromData would leave out the padding that decoders read.
	copy(p.Data(), data)
	return p
}

func (p *Packet) c() *C.AVPacket { return *inner[C.AVPacket](&p.Packet) }

// Data returns the packet's own bytes, where astiav would copy them.
func (p *Packet) Data() []byte { return unsafe.Slice((*byte)(p.c().data), p.Size()) }

// Is reports whether a flag is set.
func (p *Packet) Is(flag astiav.PacketFlag) bool { return p.Flags().Has(flag) }

// Mark sets a flag.
func (p *Packet) Mark(flag astiav.PacketFlag) { p.SetFlags(p.Flags().Add(flag)) }

// Unmark clears a flag.
func (p *Packet) Unmark(flag astiav.PacketFlag) { p.SetFlags(p.Flags().Del(flag)) }

// IsDamaged reports whether the packet is corrupt or follows a gap.
func (p *Packet) IsDamaged() bool { return p.Gap.Broken || p.Is(Corrupt) }

var (
	errZeroed = errors.New("a block of zeros has replaced part of a frame")
	errLost   = errors.New("a packet is incomplete or missing")
)

// Damage says what is wrong with a damaged packet.
func (p *Packet) Damage() error {
	if p.Zeroed {
		return errZeroed
	}
	return errLost
}

// Join takes over the next packet.
func (p *Packet) Join(next *Packet) {
	defer next.Free()
	end := p.Size()
	if C.av_grow_packet(p.c(), C.int(next.Size())) == 0 {
		copy(p.Data()[end:], next.Data())
	}
	if next.Is(Corrupt) {
		p.Mark(Corrupt)
	}
	p.SetDuration(p.Duration() + next.Duration())
}

// detach gives the packet memory of its own.
func (p *Packet) detach() error {
	lent := p.c().buf
	defer C.av_buffer_unref(&lent)
	p.c().buf = nil
	return p.MakeReferenceCounted()
}

// predicted has the codecs whose keyframes FFmpeg is sure to flag. Those of pictures have nothing but keyframes.
var predicted = []string{nal.H264, nal.H265, nal.VP8, nal.VP9, nal.AV1, nal.MPEG1, nal.MPEG2, nal.MPEG4}

// CanStart reports whether decoding can start at the packet. From anywhere else, FFmpeg would emit grey frames.
func (p *Packet) CanStart() bool {
	if p.Is(Key) || !slices.Contains(predicted, p.Codec) {
		return true
	}
	return nal.HasUnits(p.Codec) && nal.Survey(p.Codec, p.Data()).Starts
}

// Role reads the packet and its side data.
func (p *Packet) Role(reader *nal.Reader) nal.Role {
	p.ReadNewHeader(reader)
	role := reader.Read(p.Data())
	role.Informs = role.Informs || p.ChangesDecoder()
	return role
}

func (p *Packet) sideData() []C.AVPacketSideData {
	return unsafe.Slice(p.c().side_data, p.c().side_data_elems)
}

// ReadNewHeader gives the reader the track's new header, if the packet brings one.
func (p *Packet) ReadNewHeader(reader *nal.Reader) {
	for _, side := range p.sideData() {
		if side._type == C.AV_PKT_DATA_NEW_EXTRADATA {
			reader.Configure(unsafe.Slice((*byte)(side.data), side.size))
		}
	}
}

// ChangesDecoder reports whether the packet's side data does, as a palette would.
func (p *Packet) ChangesDecoder() bool {
	return slices.ContainsFunc(p.sideData(), func(side C.AVPacketSideData) bool {
		kind := side._type
		return kind == C.AV_PKT_DATA_NEW_EXTRADATA || kind == C.AV_PKT_DATA_PALETTE || kind == C.AV_PKT_DATA_PARAM_CHANGE
	})
}

// Tag goes through the decoder with a packet, and comes out with its frame. It lies in C's memory: no pointers.
type Tag struct {
	Serial              int64
	Arrival, CameraTime int64         // by the wall clock, in nanoseconds; the camera's is 0 if unknown
	Uptime              time.Duration // at its arrival, which setting the wall clock does not move
	Corrupt             bool
	Orientation         tensor.Orientation
}

// Attach gives the packet its tag.
func (p *Packet) Attach(tag Tag) {
	buffer := C.av_buffer_alloc(C.size_t(unsafe.Sizeof(tag)))
	if buffer != nil {
		*(*Tag)(unsafe.Pointer(buffer.data)) = tag
	}
	p.c().opaque_ref = buffer
}
