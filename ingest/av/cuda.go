package av

/*
#include <libavutil/hwcontext.h>
#include "gpu.h"
#include "log.h"

// To FFmpeg, the rows are a frame of one plane. It copies on the stream that the decoder writes on, and waits.
static int download_rows(AVFrame *frame, uint8_t *to, int row_bytes, int rows, uintptr_t from, int stride) {
	AVFrame source = {.data = {(uint8_t *)from}, .linesize = {stride}, .width = frame->width, .height = rows};
	AVFrame target = {.data = {to}, .linesize = {row_bytes}, .width = frame->width, .height = rows};
	source.format = frame->format;
	source.hw_frames_ctx = frame->hw_frames_ctx;
	target.format = ((AVHWFramesContext *)frame->hw_frames_ctx->data)->sw_format;
	target.buf[0] = frame->buf[0];
	return av_hwframe_transfer_data(&target, &source, 0);
}
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/tensor"
)

// ExactCodecs have standards that fix every bit of a picture, so the choice of decoder changes no tensor.
var ExactCodecs = []string{nal.H264, nal.H265, nal.VP8, nal.VP9, nal.AV1}

// CheckCUDACodec fails if NVDEC is not used for the track's codec.
func (t *Track) CheckCUDACodec() error {
	if !slices.Contains(ExactCodecs, t.Codec) {
		return fmt.Errorf("it is used for H.264, H.265, VP8, VP9 and AV1, and this is %s", t.Codec)
	}
	return nil
}

// NewCUDADecoder opens NVDEC.
func NewCUDADecoder(t *Track, gpu *GPU) (*Decoder, error) {
	// By name, because the first choice for AV1 is dav1d. On one thread, since each would take one of about 32 surfaces.
	return newDecoder(astiav.FindDecoderByName(t.Codec), t, 1, gpu)
}

// OnGPU reports whether the decoder is NVDEC.
func (d *Decoder) OnGPU() bool { return d.c.hw_device_ctx != nil }

// Refusal returns why NVDEC has turned down the video that it was sent, if it has.
func (d *Decoder) Refusal(logged Logged) error {
	switch {
	case !bool((*C.Signs)(d.c.opaque).refused):
		return nil
	case !bool(C.streamd_serves_pixels(d.c)):
		const message = "it is used for 4:2:0 at 8 or 10 bits and of even size, and this is %s at %dx%d"
		return fmt.Errorf(message, astiav.PixelFormat(d.c.sw_pix_fmt), d.c.width, d.c.height)
	case !bool(C.streamd_serves_profile(d.c)):
		return fmt.Errorf("it is used for H.264's Baseline, Main and High profiles, and this is %s", d.Profile())
	default:
		return errors.New(cmp.Or(logged.FirstError, "this FFmpeg was built without it"))
	}
}

// OnGPU is false for the zero Frame.
func (f Frame) OnGPU() bool { return f.Frame != nil && f.PixelFormat() == astiav.PixelFormatCuda }

// IsHollow reports whether a frame is of a picture that never reached NVDEC. FFmpeg hands such a one out all the same.
func (f Frame) IsHollow() bool { return f.OnGPU() && *(*uintptr)(unsafe.Pointer(&f.c().data[0])) == 0 }

// storedFormat returns the layout of the pixels, wherever they are.
func (f Frame) storedFormat() astiav.PixelFormat {
	if f.OnGPU() {
		return astiav.PixelFormat((*C.AVHWFramesContext)(unsafe.Pointer(f.c().hw_frames_ctx.data)).sw_format)
	}
	return f.PixelFormat()
}

// wrapOnGPU crops on the left and at the top, which FFmpeg leaves undone there.
func (f Frame) wrapOnGPU() *tensor.Frame {
	raw := f.c()
	format, _ := f.describe(f.storedFormat())
	left, top := int(raw.crop_left), int(raw.crop_top)
	format.Width, format.Height = format.Width-left, format.Height-top
	frame := &tensor.Frame{Format: format, Swscale: f, Release: f.Free}
	for _, c := range format.Components {
		// As a pointer, the address might seem to the collector to lie in Go's heap.
		address := *(*uintptr)(unsafe.Pointer(&raw.data[c.Plane]))
		stride := int(raw.linesize[c.Plane])
		corner := top>>c.ShiftY*stride + left>>c.ShiftX*c.Step
		frame.Planes[c.Plane] = tensor.Plane{Device: address + uintptr(corner), Stride: stride}
	}
	return frame
}

// Download copies rows of the frame from the GPU, so many bytes of each, until to is full.
func (f Frame) Download(to []byte, from tensor.Plane, rowBytes int) error {
	rows, address := C.int(len(to)/rowBytes), C.uintptr_t(from.Device)
	return errorOf(C.download_rows(f.c(), (*C.uint8_t)(&to[0]), C.int(rowBytes), rows, address, C.int(from.Stride)))
}
