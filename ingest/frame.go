package ingest

/*
#include <libavutil/frame.h>
#include <libavutil/pixdesc.h>
*/
import "C"

import (
	"math"
	"strings"
	"unsafe"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

func freeFrame(f *C.AVFrame) { C.av_frame_free(&f) }

// ratio is 0 for a fraction that FFmpeg does not know.
func ratio(r C.AVRational) float64 {
	if r.num <= 0 || r.den <= 0 {
		return 0
	}
	return float64(r.num) / float64(r.den)
}

// frame wraps a decoded frame, which releasing the result frees.
func (c *converter) frame(f *C.AVFrame) (*tensor.Frame, error) {
	if err := checkSize(int(f.width), int(f.height)); err != nil {
		return nil, err
	}
	if f.format == C.AV_PIX_FMT_CUDA {
		return deviceFrame(f), nil
	}
	format, readable := describe(f, C.enum_AVPixelFormat(f.format))
	if !readable {
		if err := c.convert(f, format.Model); err != nil {
			return nil, err
		}
		converted, _ := describe(f, repacked[format.Model])
		format.Components, format.Depth, format.Shift = converted.Components, converted.Depth, converted.Shift
	}
	frame, source := &tensor.Frame{Format: format, Release: func() { freeFrame(f) }}, plan.FrameSource(format)
	for i := range frame.Planes {
		if rowBytes, rows := source.Extent(i); rows > 0 {
			stride := int(f.linesize[i])
			frame.Planes[i] = tensor.Plane{Data: unsafe.Slice((*byte)(f.data[i]), (rows-1)*stride+rowBytes), Stride: stride}
		}
	}
	return frame, nil
}

var matrices = map[C.enum_AVColorSpace]tensor.Matrix{
	C.AVCOL_SPC_BT470BG: tensor.BT601, C.AVCOL_SPC_SMPTE170M: tensor.BT601, C.AVCOL_SPC_BT709: tensor.BT709,
	C.AVCOL_SPC_BT2020_NCL: tensor.BT2020, C.AVCOL_SPC_BT2020_CL: tensor.BT2020,
	C.AVCOL_SPC_SMPTE240M: {Kr: 0.212, Kb: 0.087}, C.AVCOL_SPC_FCC: {Kr: 0.30, Kb: 0.11},
}

// describe reads a frame's tags and layout, and reports whether the kernels can read that layout.
func describe(f *C.AVFrame, pixels C.enum_AVPixelFormat) (format tensor.Format, readable bool) {
	layout := C.av_pix_fmt_desc_get(pixels)
	format = tensor.Format{
		Width: int(f.width), Height: int(f.height), Depth: int(layout.comp[0].depth), Shift: int(layout.comp[0].shift),
		Orientation: orientation(f),
	}
	if aspect := f.sample_aspect_ratio; aspect.num != aspect.den {
		format.PixelAspect = ratio(aspect)
	}
	switch {
	case layout.flags&(C.AV_PIX_FMT_FLAG_RGB|C.AV_PIX_FMT_FLAG_PAL|C.AV_PIX_FMT_FLAG_XYZ) != 0:
		format.Model = tensor.RGB
	case layout.nb_components < 3:
		format.Model, format.FullRange = tensor.Gray, f.color_range != C.AVCOL_RANGE_MPEG
	default:
		format.Model, format.Matrix = tensor.YUV, matrices[f.colorspace]
		format.FullRange = f.color_range == C.AVCOL_RANGE_JPEG || strings.HasPrefix(C.GoString(layout.name), "yuvj")
	}

	const foreign = C.AV_PIX_FMT_FLAG_BE | C.AV_PIX_FMT_FLAG_PAL | C.AV_PIX_FMT_FLAG_BITSTREAM |
		C.AV_PIX_FMT_FLAG_BAYER | C.AV_PIX_FMT_FLAG_FLOAT | C.AV_PIX_FMT_FLAG_HWACCEL
	bytes := format.Depth == 8 && format.Shift == 0
	words := format.Depth > 8 && format.Depth+format.Shift <= 16 && format.Model != tensor.RGB
	readable = (bytes || words) && layout.flags&foreign == 0 && pixels != C.AV_PIX_FMT_UYYVYY411
	for i := range format.Components {
		c := layout.comp[i]
		if format.Model == tensor.Gray {
			c = layout.comp[0]
		}
		format.Components[i] = tensor.Component{Plane: int(c.plane), Offset: int(c.offset), Step: int(c.step)}
		if i > 0 {
			format.Components[i].ShiftX, format.Components[i].ShiftY = int(layout.log2_chroma_w), int(layout.log2_chroma_h)
		}
		readable = readable && int(c.depth) == format.Depth && int(c.shift) == format.Shift && f.linesize[c.plane] > 0
	}
	return format, readable
}

func orientation(f *C.AVFrame) tensor.Orientation {
	if side := C.av_frame_get_side_data(f, C.AV_FRAME_DATA_DISPLAYMATRIX); side != nil {
		return orientationOf(side.data, side.size)
	}
	return tensor.Orientation{}
}

// orientationOf reads a display matrix, which takes (p, q) to (ap+cq, bp+dq). An angle would miss mirroring.
func orientationOf(matrix *C.uint8_t, size C.size_t) tensor.Orientation {
	if size < 9*4 {
		return tensor.Orientation{}
	}
	m := (*[9]int32)(unsafe.Pointer(matrix))
	a, b, c, d := m[0], m[1], m[3], m[4]
	if math.Abs(float64(a)) >= math.Abs(float64(b)) {
		return tensor.Orientation{FlipX: a < 0, FlipY: d < 0}
	}
	return tensor.Orientation{FlipX: b < 0, FlipY: c < 0, Transpose: true}
}
