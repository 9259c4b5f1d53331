package ingest

/*
#include <libavutil/hwcontext.h>
#include "heard.h"

// These become NV12 and P010. FFmpeg's copy of a picture of odd size loses its last chroma row.
static int is_served(const AVCodecContext *decoder) {
	const enum AVPixelFormat pixels = decoder->sw_pix_fmt;
	return (pixels == AV_PIX_FMT_YUV420P || pixels == AV_PIX_FMT_YUVJ420P || pixels == AV_PIX_FMT_YUV420P10) &&
		decoder->width % 2 == 0 && decoder->height % 2 == 0;
}

// If NVDEC fails to start, FFmpeg asks again and offers only software. That would have one thread, and no AV1.
static enum AVPixelFormat cuda_or_nothing(AVCodecContext *decoder, const enum AVPixelFormat *offered) {
	for (; is_served(decoder) && *offered != AV_PIX_FMT_NONE; offered++)
		if (*offered == AV_PIX_FMT_CUDA) return *offered;
	((Signs *)decoder->opaque)->refused = 1;
	return AV_PIX_FMT_NONE;
}

static void insist_on_cuda(AVCodecContext *decoder) { decoder->get_format = cuda_or_nothing; }
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unsafe"

	"github.com/streamd-io/streamd/tensor"
)

// ErrNVDEC is the cause when decoding on the GPU fails. Running the source again may cure it.
var ErrNVDEC = errors.New("NVDEC fails")

// NVDEC asks for frames that are decoded on a GPU and stay there. Once the sources that share it have
// fallen back to software, they keep to that.
type NVDEC struct {
	// GPU is the number of the device, whose primary context the frames belong to.
	GPU int
	// OnFallback hears, once, why decoding goes on in software. Without it, that is an error.
	OnFallback func(cause error)

	givenUp bool
}

// The standards of these codecs fix every bit of a picture, so the choice of decoder changes no tensor.
var exactCodecs = []string{"h264", "hevc", "vp8", "vp9", "av1"}

func (n *NVDEC) open(t *track, e *ear) (*C.AVCodecContext, error) {
	name := codecName(t.codec.codec_id)
	if !slices.Contains(exactCodecs, name) {
		return nil, fmt.Errorf("it is used for H.264, H.265, VP8, VP9 and AV1, and this is %s", name)
	}
	const usePrimaryContext = 1
	var device *C.AVBufferRef
	var err error
	heard := e.listen(func() {
		err = errorOf(C.av_hwdevice_ctx_create(&device, C.AV_HWDEVICE_TYPE_CUDA, cString(strconv.Itoa(n.GPU)), nil, usePrimaryContext))
	})
	if err != nil {
		return nil, errors.New(cmp.Or(heard.firstError, err.Error()))
	}
	defer C.av_buffer_unref(&device)
	// By name, because the first choice for AV1 is dav1d, which knows no hardware.
	return newDecoder(C.avcodec_find_decoder_by_name(cString(name)), t, func(decoder *C.AVCodecContext) {
		decoder.thread_count = 1 // each would take one of about 32 surfaces
		decoder.hw_device_ctx = C.av_buffer_ref(device)
		C.insist_on_cuda(decoder)
	})
}

// giveUp returns an error if software may not take over.
func (n *NVDEC) giveUp(cause error) error {
	if n.OnFallback == nil {
		return failf(unsupported, "NVDEC cannot decode it: %w; set decoder to auto or cpu", cause)
	}
	n.givenUp = true
	n.OnFallback(cause)
	return nil
}

// refusalOf returns why NVDEC has turned down the video that a decoder was sent, if it has.
func refusalOf(c *C.AVCodecContext, logged string) error {
	switch {
	case (*C.Signs)(c.opaque).refused == 0:
		return nil
	case C.is_served(c) == 0:
		return fmt.Errorf("it is used for 4:2:0 at 8 or 10 bits and of even size, and this is %s at %dx%d", pixelsName(c.sw_pix_fmt), c.width, c.height)
	default:
		return errors.New(cmp.Or(logged, "this FFmpeg was built without it"))
	}
}

func isGPUFault(decoder *C.AVCodecContext, err error) bool {
	return decoder.hw_device_ctx != nil && (errors.Is(err, errExternal) || errors.Is(err, errNoMemory))
}

// deviceFrame wraps a frame whose planes are on the GPU. FFmpeg leaves its crop on the left and at the top to us.
func deviceFrame(f *C.AVFrame) *tensor.Frame {
	format, _ := describe(f, (*C.AVHWFramesContext)(unsafe.Pointer(f.hw_frames_ctx.data)).sw_format)
	left, top := int(f.crop_left), int(f.crop_top)
	format.Width, format.Height = format.Width-left, format.Height-top
	frame := &tensor.Frame{Format: format, Release: func() { freeFrame(f) }}
	for _, c := range format.Components {
		stride := int(f.linesize[c.Plane])
		corner := top>>c.ShiftY*stride + left>>c.ShiftX*c.Step
		frame.Planes[c.Plane] = tensor.Plane{Device: addressOf(f, c.Plane) + uintptr(corner), Stride: stride}
	}
	return frame
}

// addressOf reads a plane's address as a number. As a pointer it might seem to the collector to lie in Go's heap.
func addressOf(f *C.AVFrame, plane int) uintptr { return *(*uintptr)(unsafe.Pointer(&f.data[plane])) }
