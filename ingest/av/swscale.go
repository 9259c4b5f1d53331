package av

/*
#cgo pkg-config: libswscale
#include <libavutil/frame.h>
#include <libswscale/swscale.h>

static void free_original(void *original, uint8_t *data) { av_frame_free((AVFrame **)&original); }

// The original hangs on one of the frame's buffers, and so lives just as long.
static int keep_original(AVFrame *frame, AVFrame *decoded) {
	AVFrame *original = av_frame_alloc();
	frame->buf[1] = original ? av_buffer_create((uint8_t *)original, 0, free_original, original, 0) : NULL;
	if (!frame->buf[1]) {
		av_frame_free(&original);
		return AVERROR(ENOMEM);
	}
	av_frame_move_ref(original, decoded);
	return 0;
}

static const AVFrame *original_of(const AVFrame *frame) {
	return frame->buf[1] && !frame->buf[1]->size ? av_buffer_get_opaque(frame->buf[1]) : frame;
}

// As in FFmpeg's scale filter, which torchcodec agrees with: bicubic, and no heed of chroma's place or of fields.
static SwsContext *new_scaler(int width, int height, enum AVPixelFormat pixels, int matrix, int full_range) {
	SwsContext *scaler = sws_alloc_context();
	if (!scaler) return NULL;
	scaler->flags = SWS_BICUBIC;
	scaler->src_w = scaler->dst_w = width;
	scaler->src_h = scaler->dst_h = height;
	scaler->src_format = pixels, scaler->dst_format = AV_PIX_FMT_RGB24;
	scaler->src_range = full_range, scaler->dst_range = 1;
	if (sws_init_context(scaler, NULL, NULL) < 0) {
		sws_free_context(&scaler);
		return NULL;
	}
	const int *weights = sws_getCoefficients(matrix), one = 1 << 16;
	sws_setColorspaceDetails(scaler, weights, full_range, weights, 1, 0, one, one);
	return scaler;
}

static int scale_to_rgb(SwsContext *scaler, const AVFrame *frame, uint8_t *to, int stride) {
	uint8_t *planes[4] = {to};
	const int strides[4] = {stride};
	return sws_scale(scaler, (const uint8_t *const *)frame->data, frame->linesize, 0, frame->height, planes, strides);
}
*/
import "C"

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/tensor"
)

// keepOriginal takes over the pixels that f has been made of, and leaves their frame empty.
func (f Frame) keepOriginal(decoded Frame) error { return errorOf(C.keep_original(f.c(), decoded.c())) }

// ToRGB is that of tensor.Swscaler.
func (f Frame) ToRGB(reuse tensor.Plane, matrix tensor.Matrix, fullRange bool) (tensor.Plane, error) {
	if f.OnGPU() {
		f = f.Copy()
		defer f.Free()
		logged, err := downloadLog().During(f.MoveToHost)
		if err != nil || logged.FirstError != "" { // FFmpeg only logs a copy that fails
			return reuse, fmt.Errorf("downloading it: %s", cmp.Or(logged.FirstError, fmt.Sprint(err)))
		}
	}
	decoded := C.original_of(f.c())
	input := shape{int(decoded.width), int(decoded.height), astiav.PixelFormat(decoded.format)}
	scaler, err := idleScalers.take(conversion{input, matrix, fullRange})
	if err != nil {
		return reuse, err
	}
	defer idleScalers.giveBack(scaler)
	// swscale writes whole vectors, and leaves out the last pixels of a row that has no room for one.
	stride := 3 * (input.width/alignment + 1) * alignment
	size := stride * input.height
	rgb := tensor.Plane{Data: slices.Grow(reuse.Data[:0], size)[:size], Stride: stride}
	return rgb, errorOf(C.scale_to_rgb(scaler.context, decoded, (*C.uint8_t)(&rgb.Data[0]), C.int(stride)))
}

var downloadLog = sync.OnceValue(func() LogCapture { return NewLogCapture(slog.Default()) })

type conversion struct {
	shape
	matrix    tensor.Matrix
	fullRange bool
}

type scaler struct {
	conversion
	context *C.SwsContext
}

func newScaler(c conversion) (scaler, error) {
	var space, fullRange C.int
	for tag, matrix := range matrices {
		if matrix == c.matrix { // tags of one matrix have the same weights
			space = C.int(tag)
		}
	}
	if c.fullRange {
		fullRange = 1
	}
	context := C.new_scaler(C.int(c.width), C.int(c.height), C.enum_AVPixelFormat(c.pixels), space, fullRange)
	if context == nil {
		return scaler{}, fmt.Errorf("FFmpeg cannot convert its pixel format, %s", c.pixels)
	}
	return scaler{c, context}, nil
}

// scalerPool keeps the scalers that were used last. One serves a single caller, and frames outlive their source.
type scalerPool struct {
	mutex sync.Mutex
	idle  []scaler
}

var idleScalers scalerPool

func (p *scalerPool) take(c conversion) (scaler, error) {
	p.mutex.Lock()
	i := slices.IndexFunc(p.idle, func(s scaler) bool { return s.conversion == c })
	if i < 0 {
		p.mutex.Unlock()
		return newScaler(c)
	}
	defer p.mutex.Unlock()
	found := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return found, nil
}

func (p *scalerPool) giveBack(s scaler) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, s)
	if len(p.idle) > 16+runtime.NumCPU() {
		C.sws_freeContext(p.idle[0].context)
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}
