package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"time"
	"unsafe"
)

// input is an open source of video packets.
type input interface {
	// read returns the next packet, which the caller frees, or io.EOF.
	read() (*packet, error)
	close()
}

// track describes the video of an input.
type track struct {
	codec          *C.AVCodecParameters // its own copy
	decoderOptions map[string]string    // the user's, less those that the input took
	timeBase       C.AVRational
	pixelAspect    C.AVRational  // the container's, which overrides the codec's
	frameRate      float64       // 0 if unknown
	duration       time.Duration // 0 if unknown
	number, of     int           // among the source's video tracks
	carrier        string
	live           bool
	clockless      bool // its timestamps are made up
	bursty         bool // live, but it comes faster than it is meant to be played
	playlist       bool
	stored         bool     // all of it is there, so reading ahead delays no frame
	pictures       []string // the files of a sequence, whose timestamps are places in this list
}

func (t *track) free() {
	codec := t.codec
	C.avcodec_parameters_free(&codec)
}

func (t *track) nanoseconds(ticks int64) time.Duration {
	return time.Duration(C.av_rescale_q(C.int64_t(ticks), t.timeBase, C.AVRational{1, C.int(time.Second)}))
}

// period returns the nanoseconds from one frame to the next, by the stated rate.
func (t *track) period() float64 {
	const usualRate = 25 // what FFmpeg assumes
	return float64(time.Second) / cmp.Or(t.frameRate, usualRate)
}

func (t *track) tagAspect(f *C.AVFrame) {
	if ratio(t.pixelAspect) > 0 {
		f.sample_aspect_ratio = t.pixelAspect
	}
}

// setCodec forgets all that was known of the codec before.
func (t *track) setCodec(id C.enum_AVCodecID) {
	t.free()
	t.codec = C.avcodec_parameters_alloc()
	t.codec.codec_type, t.codec.codec_id = C.AVMEDIA_TYPE_VIDEO, id
}

type (
	avPacket = C.AVPacket
	avFrame  = C.AVFrame
)

// packet is one coded frame.
type packet struct {
	*avPacket
	codec               C.enum_AVCodecID
	arrival, cameraTime time.Time
	gap                      // just before it
	zeroed              bool // part of it is, which is why it is corrupt

	// These are set only where frames may be left out.
	coding
	due, skip bool
}

// gap is a break in a stream.
type gap struct {
	broken     bool
	lost, late int64 // frames that did not come whole, and that came while the decoder was behind
}

func (g *gap) add(other gap) {
	*g = gap{g.broken || other.broken, g.lost + other.lost, g.late + other.late}
}

func (p *packet) data() []byte { return unsafe.Slice((*byte)(p.avPacket.data), p.size) }

// copyData gives the packet memory of its own.
func (p *packet) copyData() {
	lent := p.buf
	p.buf = nil
	C.av_packet_make_refcounted(p.avPacket)
	C.av_buffer_unref(&lent)
}

// join takes over the next packet.
func (p *packet) join(next *packet) {
	defer next.free()
	if end := p.size; C.av_grow_packet(p.avPacket, next.size) == 0 {
		copy(p.data()[end:], next.data())
	}
	p.flags, p.duration = p.flags|next.flags&C.AV_PKT_FLAG_CORRUPT, p.duration+next.duration
}

func (p *packet) isCorrupt() bool { return p.flags&C.AV_PKT_FLAG_CORRUPT != 0 }

// harm says what is wrong with a packet that is corrupt, or that follows a gap.
func (p *packet) harm() error {
	if p.zeroed {
		return errZeroed
	}
	return errPacketLost
}

// isShown is false for a packet with no picture, and for one that an edit list hides.
func (p *packet) isShown() bool { return !p.blank && p.flags&C.AV_PKT_FLAG_DISCARD == 0 }

func (p *packet) free() {
	coded := p.avPacket
	C.av_packet_free(&coded)
}
