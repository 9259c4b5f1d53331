package av

// #include "log.h"
import "C"

import (
	"fmt"
	"maps"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/failure"
)

// Decoder is one of FFmpeg's, which its holder must free.
type Decoder struct {
	context *astiav.CodecContext
	c       *C.AVCodecContext
	picture Frame    // of a grid, until it is received
	checker *Decoder // of a grid's tiles
	spare   Frame    // for the next to be received
}

// CheckCodec fails if there is no decoder for the track.
func (t *Track) CheckCodec() error {
	if astiav.FindDecoder(t.parameters.CodecID()) == nil || isLeftOut(t.Codec) {
		return errNoDecoder(t)
	}
	return nil
}

func errNoDecoder(t *Track) error {
	return failure.New(failure.Unsupported, "this FFmpeg has no decoder for its codec, %s", t.Codec)
}

// NewDecoder opens one in software.
func NewDecoder(t *Track, threads int) (*Decoder, error) {
	return newDecoder(astiav.FindDecoder(t.parameters.CodecID()), t, threads, nil)
}

func newDecoder(codec *astiav.Codec, t *Track, threads int, gpu *GPU) (*Decoder, error) {
	if codec == nil {
		return nil, errNoDecoder(t)
	}
	d := &Decoder{context: astiav.AllocCodecContext(codec)}
	d.c = (*C.AVCodecContext)(d.context.UnsafePointer())
	C.streamd_watch(d.c)
	d.context.SetThreadCount(threads)
	d.c.max_pixels = failure.MaxPixels
	// Without UNALIGNED, FFmpeg leaves a crop on the left undone.
	d.c.flags |= C.AV_CODEC_FLAG_UNALIGNED | C.AV_CODEC_FLAG_COPY_OPAQUE
	if t.Live { // or else they would go uncounted
		d.c.flags |= C.AV_CODEC_FLAG_OUTPUT_CORRUPT
	}
	if t.IsGrid() { // or else H.265 would pass over a bad slice
		d.c.err_recognition |= C.AV_EF_EXPLODE
	}
	if gpu != nil {
		gpu.serve(d)
	}
	unused, err := withOptions(t.DecoderOptions, func(options *astiav.Dictionary) error {
		if err := d.context.FromCodecParameters(t.parameters); err != nil {
			return err
		}
		return d.context.Open(codec, options)
	})
	switch {
	case err != nil:
		err = fmt.Errorf("opening the %s decoder: %w", codec.Name(), err)
	case len(unused) > 0: // FFmpeg would ignore them without a word
		const message = "FFmpeg has no use for the option %q with this source; remove it from ffmpeg_options%s"
		err = failure.New(failure.BadOption, message, slices.Sorted(maps.Keys(unused))[0], t.OptionRemedy)
	default:
		return d, nil
	}
	d.Free()
	return nil, err
}

// Free does nothing to a nil decoder.
func (d *Decoder) Free() {
	if d != nil {
		d.dropPicture()
		d.spare.Discard()
		d.checker.Free()
		signs := d.c.opaque
		d.context.Free()
		C.av_free(signs)
	}
}

// Send takes a packet, or nil to drain.
func (d *Decoder) Send(p *Packet) (err error) {
	switch {
	case p == nil:
		return d.context.SendPacket(nil)
	case p.grid != nil:
		d.dropPicture()
		d.picture, err = d.decodeGrid(p)
		return err
	default:
		return d.context.SendPacket(&p.Packet)
	}
}

func (d *Decoder) dropPicture() {
	if d.picture.Frame != nil {
		d.picture.Free()
		d.picture = Frame{}
	}
}

// SendHeaders has the decoder read all of a packet but its picture.
func (d *Decoder) SendHeaders(p *Packet) error {
	p.Mark(Hidden)
	d.c.skip_frame = C.AVDISCARD_ALL
	err := d.Send(p)
	d.c.skip_frame = C.AVDISCARD_DEFAULT
	return err
}

// Receive returns the next frame, or ErrAgain or ErrEnd.
func (d *Decoder) Receive() (Frame, error) {
	if picture := d.picture; picture.Frame != nil {
		d.picture = Frame{}
		return picture, nil
	}
	if d.spare.Frame == nil {
		d.spare = Frame{astiav.AllocFrame()}
	}
	if err := d.context.ReceiveFrame(d.spare.Frame); err != nil {
		return Frame{}, err
	}
	frame := d.spare
	d.spare = Frame{}
	return frame, nil
}

// Reset makes the decoder forget all but the parameter sets.
func (d *Decoder) Reset() { C.avcodec_flush_buffers(d.c) }

// Signs are what a decoder has passed over with no error.
type Signs struct {
	Concealed bool // a picture was left half decoded
	Undecoded bool // NVDEC has refused to decode one
	Withheld  bool // it has refused to hand one out
	NoSurface bool // the video holds on to more pictures than NVDEC has room for
	Failed    bool // NVDEC has failed, through no fault of the video
}

// TakeSigns returns those since it was last called.
func (d *Decoder) TakeSigns() Signs {
	signs := C.streamd_take_signs(d.c)
	return Signs{
		Concealed: bool(signs.concealed), Undecoded: bool(signs.undecoded), Withheld: bool(signs.withheld),
		NoSurface: bool(signs.no_surface), Failed: bool(signs.failed),
	}
}

// Delay returns how many frames the decoder holds back to reorder them.
func (d *Decoder) Delay() int { return int(d.c.has_b_frames) }

// Threads returns how many there are, and whether each works on a packet of its own.
func (d *Decoder) Threads() (count int, byFrame bool) {
	return d.context.ThreadCount(), d.c.active_thread_type&C.FF_THREAD_FRAME != 0
}

// CanThread reports whether more threads would make it faster.
func (d *Decoder) CanThread() bool {
	return !d.OnGPU() && d.c.codec.capabilities&(C.AV_CODEC_CAP_FRAME_THREADS|C.AV_CODEC_CAP_OTHER_THREADS) != 0
}

// Profile returns the name of the video's, or nothing.
func (d *Decoder) Profile() string {
	return C.GoString(C.avcodec_profile_name(d.c.codec_id, d.c.profile))
}
