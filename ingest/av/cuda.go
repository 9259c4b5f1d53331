package av

/*
#include <libavutil/hwcontext.h>
#include "log.h"

// These become NV12 and P010. FFmpeg's copy of a picture of odd size loses its last chroma row.
static bool is_served(const AVCodecContext *decoder) {
	const enum AVPixelFormat pixels = decoder->sw_pix_fmt;
	return (pixels == AV_PIX_FMT_YUV420P || pixels == AV_PIX_FMT_YUVJ420P || pixels == AV_PIX_FMT_YUV420P10) &&
		decoder->width % 2 == 0 && decoder->height % 2 == 0;
}

// If NVDEC fails to start, FFmpeg asks again and offers only software. That would have one thread, and no AV1.
// astiav's callback would not do: it does not know the copies of the context that the option threads makes.
static enum AVPixelFormat cuda_or_nothing(AVCodecContext *decoder, const enum AVPixelFormat *offered) {
	for (; is_served(decoder) && *offered != AV_PIX_FMT_NONE; offered++)
		if (*offered == AV_PIX_FMT_CUDA) return *offered;
	((Signs *)decoder->opaque)->refused = true;
	return AV_PIX_FMT_NONE;
}

static void insist_on_cuda(AVCodecContext *decoder) { decoder->get_format = cuda_or_nothing; }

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
	"strconv"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/nal"
	"github.com/streamd-io/streamd/tensor"
)

// ExactCodecs have standards that fix every bit of a picture, so the choice of decoder changes no tensor.
var ExactCodecs = []string{nal.H264, nal.H265, nal.VP8, nal.VP9, nal.AV1}

// NewCUDADecoder opens NVDEC in the primary context of a GPU.
func NewCUDADecoder(t *Track, gpu int, log LogCapture) (*Decoder, error) {
	if !slices.Contains(ExactCodecs, t.Codec) {
		return nil, fmt.Errorf("it is used for H.264, H.265, VP8, VP9 and AV1, and this is %s", t.Codec)
	}
	const cuda, primaryContext = astiav.HardwareDeviceTypeCUDA, 1
	var device *astiav.HardwareDeviceContext
	logged, err := log.During(func() (err error) {
		device, err = astiav.CreateHardwareDeviceContext(cuda, strconv.Itoa(gpu), nil, primaryContext)
		return err
	})
	if err != nil {
		return nil, errors.New(cmp.Or(logged.FirstError, err.Error()))
	}
	defer device.Free()
	// By name, because the first choice for AV1 is dav1d. On one thread, since each would take one of about 32 surfaces.
	return newDecoder(astiav.FindDecoderByName(t.Codec), t, 1, device)
}

func (d *Decoder) useCUDA(device *astiav.HardwareDeviceContext) {
	d.context.SetHardwareDeviceContext(device)
	C.insist_on_cuda(d.c)
}

// OnGPU reports whether the decoder is NVDEC.
func (d *Decoder) OnGPU() bool { return d.c.hw_device_ctx != nil }

// Refusal returns why NVDEC has turned down the video that it was sent, if it has.
func (d *Decoder) Refusal(logged Logged) error {
	switch {
	case !bool((*C.Signs)(d.c.opaque).refused):
		return nil
	case !bool(C.is_served(d.c)):
		const message = "it is used for 4:2:0 at 8 or 10 bits and of even size, and this is %s at %dx%d"
		return fmt.Errorf(message, astiav.PixelFormat(d.c.sw_pix_fmt), d.c.width, d.c.height)
	default:
		return errors.New(cmp.Or(logged.FirstError, "this FFmpeg was built without it"))
	}
}

// OnGPU is false for the zero Frame.
func (f Frame) OnGPU() bool { return f.Frame != nil && f.PixelFormat() == astiav.PixelFormatCuda }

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
