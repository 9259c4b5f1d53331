package av

/*
#include <libavutil/frame.h>
#include <libavutil/pixdesc.h>
*/
import "C"

import (
	"strings"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/tensor"
)

// Frame is a decoded one, which its holder must free.
type Frame struct{ *astiav.Frame }

func (f Frame) c() *C.AVFrame { return (*C.AVFrame)(f.UnsafePointer()) }

// Tag returns that of the frame's packet. A few decoders drop it.
func (f Frame) Tag() (tag Tag, has bool) {
	if buffer := f.c().opaque_ref; buffer != nil {
		return *(*Tag)(unsafe.Pointer(buffer.data)), true
	}
	return Tag{}, false
}

// Ticks returns the decoder's best guess at when the frame is shown, and for how long.
func (f Frame) Ticks() (at, length int64) {
	return int64(f.c().best_effort_timestamp), int64(f.c().duration)
}

// IsKey reports whether it is a keyframe.
func (f Frame) IsKey() bool { return f.Flags().Has(astiav.FrameFlagKey) }

// IsCorrupt is also true within an intra refresh that is not complete.
func (f Frame) IsCorrupt() bool { return f.Flags().Has(astiav.FrameFlagCorrupt) }

// IsInterlaced reports whether it is made of two fields.
func (f Frame) IsInterlaced() bool { return f.Flags().Has(astiav.FrameFlagInterlaced) }

// HasErrors reports whether the decoder met any in it.
func (f Frame) HasErrors() bool { return f.c().decode_error_flags != 0 }

// Colour returns FFmpeg's names for the frame's tags.
func (f Frame) Colour() (pixels, matrix, primaries, transfer string) {
	primaries = C.GoString(C.av_color_primaries_name(f.c().color_primaries))
	transfer = C.GoString(C.av_color_transfer_name(f.c().color_trc))
	return f.PixelFormat().Name(), f.ColorSpace().Name(), primaries, transfer
}

// Format returns the frame's tags and layout.
func (f Frame) Format() tensor.Format {
	format, _ := f.describe(f.PixelFormat())
	return format
}

var matrices = map[astiav.ColorSpace]tensor.Matrix{
	astiav.ColorSpaceBt470Bg: tensor.BT601, astiav.ColorSpaceSmpte170M: tensor.BT601, astiav.ColorSpaceBt709: tensor.BT709,
	astiav.ColorSpaceBt2020Ncl: tensor.BT2020, astiav.ColorSpaceBt2020Cl: tensor.BT2020,
	astiav.ColorSpaceSmpte240M: {Kr: 0.212, Kb: 0.087}, astiav.ColorSpaceFcc: {Kr: 0.30, Kb: 0.11},
}

// describe also reports whether the kernels can read the layout.
func (f Frame) describe(pixels astiav.PixelFormat) (format tensor.Format, readable bool) {
	layout := C.av_pix_fmt_desc_get(C.enum_AVPixelFormat(pixels))
	luma := layout.comp[0]
	format = tensor.Format{Width: f.Width(), Height: f.Height(), Depth: int(luma.depth), Shift: int(luma.shift)}
	format.Orientation = f.orientation()
	if aspect := f.SampleAspectRatio(); aspect.Num() != aspect.Den() {
		format.PixelAspect = ratio(aspect)
	}
	switch {
	case layout.flags&(C.AV_PIX_FMT_FLAG_RGB|C.AV_PIX_FMT_FLAG_PAL|C.AV_PIX_FMT_FLAG_XYZ) != 0:
		format.Model = tensor.RGB
	case layout.nb_components < 3:
		format.Model, format.FullRange = tensor.Gray, f.ColorRange() != astiav.ColorRangeMpeg
	default:
		format.Model, format.Matrix = tensor.YUV, matrices[f.ColorSpace()]
		format.FullRange = f.ColorRange() == astiav.ColorRangeJpeg || strings.HasPrefix(C.GoString(layout.name), "yuvj")
	}

	const foreign = C.AV_PIX_FMT_FLAG_BE | C.AV_PIX_FMT_FLAG_PAL | C.AV_PIX_FMT_FLAG_BITSTREAM |
		C.AV_PIX_FMT_FLAG_BAYER | C.AV_PIX_FMT_FLAG_FLOAT | C.AV_PIX_FMT_FLAG_HWACCEL
	bytes := format.Depth == 8 && format.Shift == 0
	words := format.Depth > 8 && format.Depth+format.Shift <= 16 && format.Model != tensor.RGB
	readable = (bytes || words) && layout.flags&foreign == 0 && pixels != astiav.PixelFormatUyyvyy411
	for i := range format.Components {
		c := layout.comp[i]
		if format.Model == tensor.Gray {
			c = luma
		}
		format.Components[i] = tensor.Component{Plane: int(c.plane), Offset: int(c.offset), Step: int(c.step)}
		if i > 0 {
			format.Components[i].ShiftX, format.Components[i].ShiftY = int(layout.log2_chroma_w), int(layout.log2_chroma_h)
		}
		readable = readable && c.depth == luma.depth && c.shift == luma.shift && f.c().linesize[c.plane] > 0
	}
	return format, readable
}
