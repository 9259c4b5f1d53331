package av

/*
#include <stdlib.h>
#include <libavcodec/avcodec.h>
#include <libavutil/parseutils.h>
*/
import "C"

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"time"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/tensor"
)

// Track describes the video of a source. Its holder must free it.
type Track struct {
	Codec          string
	IntraOnly      bool
	DecoderOptions map[string]string // the user's, less those that the input took
	OptionRemedy   string            // what else to do about one that has no use
	FrameRate      float64           // 0 if unknown
	Duration       time.Duration     // 0 if unknown
	Number, Of     int               // among the source's video tracks
	Carrier        string
	Live           bool
	Clockless      bool // its timestamps are made up
	Bursty         bool // live, but it comes faster than it is meant to be played
	Playlist       bool
	Growing        bool     // a file that is followed as it is written
	AsStored       bool     // its frames are not to be turned upright
	Stored         bool     // all of it is there, so reading ahead delays no frame
	Pictures       []string // the files of a sequence, whose timestamps are places in this list
	Persisting     Persisting

	messages    orientationReader
	parameters  *astiav.CodecParameters
	timeBase    astiav.Rational
	pixelAspect astiav.Rational // the container's, which overrides the codec's
}

// NewTrack returns a track whose clock ticks so many times a second.
func NewTrack(codec string, header []byte, clockRate int) *Track {
	t := &Track{parameters: astiav.AllocCodecParameters(), timeBase: astiav.NewRational(1, clockRate)}
	t.SetCodec(codec)
	_ = t.parameters.SetExtraData(header) // only memory can fail it
	return t
}

func (t *Track) c() *C.AVCodecParameters { return *inner[C.AVCodecParameters](t.parameters) }

// Free may be called again.
func (t *Track) Free() { t.parameters.Free() }

// SetCodec forgets all that was known of the codec before.
func (t *Track) SetCodec(codec string) {
	t.Free()
	t.parameters = astiav.AllocCodecParameters()
	t.parameters.SetMediaType(astiav.MediaTypeVideo)
	t.Codec, t.IntraOnly = codec, false
	t.Persisting, t.messages = Persisting{}, orientationReader{}
	name := C.CString(tileCodec(codec))
	defer C.free(unsafe.Pointer(name))
	if descriptor := C.avcodec_descriptor_get_by_name(name); descriptor != nil {
		t.parameters.SetCodecID(astiav.CodecID(descriptor.id))
		t.IntraOnly = descriptor.props&C.AV_CODEC_PROP_INTRA_ONLY != 0 || t.IsGrid()
	}
}

// NewReader returns one for the track's packets.
func (t *Track) NewReader() *nal.Reader {
	return nal.NewReader(t.Codec, t.IntraOnly, t.parameters.ExtraData())
}

// Time converts ticks of the track's clock.
func (t *Track) Time(ticks int64) time.Duration {
	return time.Duration(astiav.RescaleQ(ticks, t.timeBase, astiav.NewRational(1, int(time.Second))))
}

// Tick returns the seconds of one tick.
func (t *Track) Tick() float64 { return ratio(t.timeBase) }

// Period returns the nanoseconds from one frame to the next, by the stated rate.
func (t *Track) Period() float64 {
	const usualRate = 25 // what FFmpeg assumes
	return float64(time.Second) / cmp.Or(t.FrameRate, usualRate)
}

// SetRate makes a tick one frame long. It reports whether FFmpeg can read the rate.
func (t *Track) SetRate(text string) bool {
	raw := C.CString(text)
	defer C.free(unsafe.Pointer(raw))
	var rate C.AVRational
	if C.av_parse_video_rate(&rate, raw) < 0 {
		return false
	}
	t.timeBase, t.FrameRate = astiav.NewRational(int(rate.den), int(rate.num)), float64(rate.num)/float64(rate.den)
	return true
}

// Delay returns how many frames a decoder will hold back.
func (t *Track) Delay() int { return int(t.c().video_delay) }

// SetDelay is for a track that has not been examined.
func (t *Track) SetDelay(frames int) { t.c().video_delay = C.int(frames) }

// Geometry returns the size before any crop, the orientation and the pixel aspect that the container states.
func (t *Track) Geometry() tensor.Format {
	format := tensor.Format{Width: t.parameters.Width(), Height: t.parameters.Height()}
	if !t.AsStored {
		format.Orientation = t.orientation()
	}
	if aspect := cmp.Or(ratio(t.pixelAspect), ratio(t.parameters.SampleAspectRatio())); aspect != 1 {
		format.PixelAspect = aspect
	}
	return format
}

// Checksum covers what, beside its packets, decides the track's pixels.
func (t *Track) Checksum() uint32 {
	p := t.parameters
	facts := fmt.Append(nil, p.ExtraData(), int(p.ColorSpace()), int(p.ColorRange()))
	if t.IsCropped() {
		facts = fmt.Append(facts, t.margins())
	}
	return crc32.ChecksumIEEE(facts)
}

// ApplyGeometry crops a decoded frame, and gives it the orientation and the pixel aspect that it is to be shown with.
func (t *Track) ApplyGeometry(f Frame, tag Tag) {
	f.crop(t.margins())
	t.turn(f, tag.Orientation)
	if ratio(t.pixelAspect) > 0 {
		f.SetSampleAspectRatio(t.pixelAspect)
	}
}
