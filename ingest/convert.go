package ingest

/*
#include <libavutil/imgutils.h>
#include <libswscale/swscale.h>

// Replaces the frame's pixels with a copy in another format, held in a buffer from the pool.
static int convert_frame(struct SwsContext *scaler, AVBufferPool *pool, AVFrame *frame, int format) {
	AVFrame *copy = av_frame_alloc();
	if (!copy || !(copy->buf[0] = av_buffer_pool_get(pool))) {
		av_frame_free(&copy);
		return AVERROR(ENOMEM);
	}
	copy->format = format, copy->width = frame->width, copy->height = frame->height;
	av_image_fill_arrays(copy->data, copy->linesize, copy->buf[0]->data, format, copy->width, copy->height, 64);
	int result = sws_scale(scaler, (const uint8_t *const *)frame->data, frame->linesize, 0, frame->height, copy->data, copy->linesize);
	av_frame_unref(frame);
	av_frame_move_ref(frame, copy);
	av_frame_free(&copy);
	return result;
}
*/
import "C"

import (
	"fmt"

	"github.com/streamd-io/streamd/tensor"
)

// converter has swscale repack the pixel formats that the kernels cannot read. The colour model stays,
// so that yuv_to_rgb applies the same formula to every source.
type converter struct {
	scaler *C.struct_SwsContext
	pool   *C.AVBufferPool
	size   C.int
}

var repacked = map[tensor.Model]C.enum_AVPixelFormat{
	tensor.RGB: C.AV_PIX_FMT_RGB24, tensor.YUV: C.AV_PIX_FMT_YUV444P16LE, tensor.Gray: C.AV_PIX_FMT_GRAY16LE,
}

func (c *converter) convert(f *C.AVFrame, model tensor.Model) error {
	from, to := C.enum_AVPixelFormat(f.format), repacked[model]
	const flags = C.SWS_POINT | C.SWS_ACCURATE_RND | C.SWS_FULL_CHR_H_INT | C.SWS_FULL_CHR_H_INP | C.SWS_BITEXACT
	c.scaler = C.sws_getCachedContext(c.scaler, f.width, f.height, from, f.width, f.height, to, flags, nil, nil, nil)
	if c.scaler == nil {
		return fmt.Errorf("FFmpeg cannot convert its pixel format, %s", pixelsName(from))
	}
	const overrun = 64 // swscale may write a vector past the end
	if size := C.av_image_get_buffer_size(to, f.width, f.height, 64) + overrun; size != c.size {
		c.freePool()
		c.pool, c.size = C.av_buffer_pool_init(C.size_t(size), nil), size
	}
	if err := errorOf(C.convert_frame(c.scaler, c.pool, f, C.int(to))); err != nil {
		return fmt.Errorf("converting from %s: %w", pixelsName(from), err)
	}
	return nil
}

// freePool leaves frames that are still in use valid.
func (c *converter) freePool() {
	pool := c.pool
	C.av_buffer_pool_uninit(&pool)
}

func (c *converter) free() {
	C.sws_freeContext(c.scaler)
	c.freePool()
}
