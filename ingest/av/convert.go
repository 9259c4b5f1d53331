package av

/*
#include <libavutil/frame.h>
#include <libavutil/imgutils.h>

// astiav has no pools, and a new buffer for each frame would cost its page faults.
static int fill_from_pool(AVFrame *frame, AVBufferPool *pool, int align) {
	frame->buf[0] = av_buffer_pool_get(pool);
	if (!frame->buf[0]) return AVERROR(ENOMEM);
	const uint8_t *data = frame->buf[0]->data;
	return av_image_fill_arrays(frame->data, frame->linesize, data, frame->format, frame->width, frame->height, align);
}
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const (
	alignment  = 64
	scaleFlags = astiav.SoftwareScaleContextFlags(astiav.SoftwareScaleContextFlagPoint |
		astiav.SoftwareScaleContextFlagAccurateRnd | astiav.SoftwareScaleContextFlagBitexact |
		astiav.SoftwareScaleContextFlagFullChrHInt | astiav.SoftwareScaleContextFlagFullChrHInp)
)

// repacked keeps the colour model, so that yuv_to_rgb applies the same formula to every source.
var repacked = map[tensor.Model]astiav.PixelFormat{
	tensor.RGB:  astiav.PixelFormatRgb24,
	tensor.YUV:  astiav.PixelFormatYuv444P16Le,
	tensor.Gray: astiav.PixelFormatGray16Le,
}

// Converter makes frames for the kernels. It has swscale repack those that they cannot read, and copies no other.
type Converter struct {
	input  shape
	scaler *astiav.SoftwareScaleContext
	pool   *C.AVBufferPool
	output *astiav.Frame // empty between calls
}

type shape struct {
	width, height int
	pixels        astiav.PixelFormat
}

// Wrap returns a frame whose Release frees f.
func (c *Converter) Wrap(f Frame) (*tensor.Frame, error) {
	if err := failure.CheckSize(f.Width(), f.Height()); err != nil {
		return nil, err
	}
	if f.OnGPU() {
		return f.wrapOnGPU(), nil
	}
	format, readable := f.describe(f.PixelFormat())
	if !readable {
		if err := c.repack(f, repacked[format.Model]); err != nil {
			return nil, err
		}
		converted := f.Format()
		format.Components, format.Depth, format.Shift = converted.Components, converted.Depth, converted.Shift
	}
	frame := &tensor.Frame{Format: format, Release: f.Free}
	if !readable || format.Model != tensor.RGB {
		frame.Swscale = f
	}
	source := plan.FrameSource(format)
	for i := range frame.Planes {
		if rowBytes, rows := source.Extent(i); rows > 0 {
			stride := int(f.c().linesize[i])
			data := unsafe.Slice((*byte)(f.c().data[i]), (rows-1)*stride+rowBytes)
			frame.Planes[i] = tensor.Plane{Data: data, Stride: stride}
		}
	}
	return frame, nil
}

// repack replaces the frame's pixels, and keeps the decoded ones for ToRGB.
func (c *Converter) repack(f Frame, to astiav.PixelFormat) error {
	width, height, from := f.Width(), f.Height(), f.PixelFormat()
	if input := (shape{width, height, from}); input != c.input {
		c.Free()
		scaler, err := astiav.CreateSoftwareScaleContext(width, height, from, width, height, to, scaleFlags)
		if err != nil {
			return fmt.Errorf("FFmpeg cannot convert its pixel format, %s", from)
		}
		const overrun = 64 // swscale may write a vector past the end
		size := C.av_image_get_buffer_size(C.enum_AVPixelFormat(to), C.int(width), C.int(height), alignment) + overrun
		*c = Converter{input, scaler, C.av_buffer_pool_init(C.size_t(size), nil), astiav.AllocFrame()}
	}
	defer c.output.Unref()
	c.output.SetWidth(width)
	c.output.SetHeight(height)
	c.output.SetPixelFormat(to)
	err := errorOf(C.fill_from_pool(Frame{c.output}.c(), c.pool, alignment))
	if err == nil {
		err = c.scaler.ScaleFrame(f.Frame, c.output)
	}
	if err != nil {
		return fmt.Errorf("converting from %s: %w", from, err)
	}
	if err := (Frame{c.output}).keepOriginal(f); err != nil {
		return err
	}
	f.MoveRef(c.output)
	return nil
}

// Free leaves frames that are still in use valid.
func (c *Converter) Free() {
	if c.scaler != nil {
		c.scaler.Free()
		c.output.Free()
		C.av_buffer_pool_uninit(&c.pool)
	}
	*c = Converter{}
}
