package av

/*
#include <libavcodec/avcodec.h>
#include <libavutil/csp.h>
#include <libavutil/dovi_meta.h>

static void to_light(enum AVColorTransferCharacteristic transfer, double peak, double rgb[3]) {
	av_csp_itu_eotf(transfer)(peak, 0, rgb);
}

static const AVDOVIDecoderConfigurationRecord *dolby_vision(const AVCodecParameters *p) {
	const AVPacketSideData *side =
		av_packet_side_data_get(p->coded_side_data, p->nb_coded_side_data, AV_PKT_DATA_DOVI_CONF);
	return side ? (const void *)side->data : NULL;
}
*/
import "C"

import (
	"math"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// HDR says what the values of a frame of high dynamic range mean.
type HDR struct {
	IsHLG     bool   // or else it is PQ
	Primaries string // by FFmpeg's name
}

// HDR is false for a frame of standard range.
func (f Frame) HDR() (kind HDR, is bool) {
	transfer := f.c().color_trc
	if transfer != C.AVCOL_TRC_ARIB_STD_B67 && transfer != C.AVCOL_TRC_SMPTE2084 {
		return HDR{}, false
	}
	_, _, primaries, _ := f.Colour()
	return HDR{transfer == C.AVCOL_TRC_ARIB_STD_B67, primaries}, true
}

// Light returns the cd/m² of red, green and blue for values from 0 to 1, on the reference display of ITU-R BT.2100.
func (h HDR) Light(rgb [3]float64) [3]float64 {
	const peak = 1000 // PQ does not depend on it
	var transfer C.enum_AVColorTransferCharacteristic = C.AVCOL_TRC_SMPTE2084
	if h.IsHLG {
		transfer = C.AVCOL_TRC_ARIB_STD_B67
	}
	C.to_light(transfer, peak, (*C.double)(&rgb[0]))
	return rgb
}

// IsOnlyDolbyVision reports whether the colours are Dolby's own, as in profile 5, with no HLG, PQ or SDR underneath.
func (t *Track) IsOnlyDolbyVision() bool {
	const hevc, av1 = 5, 10
	record := C.dolby_vision(t.c())
	return record != nil && record.dv_bl_signal_compatibility_id == 0 &&
		(record.dv_profile == hevc || record.dv_profile == av1)
}

// NewHaldTable returns a table for the filter haldclut, with level² steps for each of red, green and blue.
// They and the entries run from 0 to 1. An entry has a value for each of the table's planes.
func NewHaldTable(level int, entry func(rgb [3]float64) [3]float64) (Frame, error) {
	steps, side := level*level, level*level*level
	table := Frame{astiav.AllocFrame()}
	table.SetWidth(side)
	table.SetHeight(side)
	table.SetPixelFormat(astiav.PixelFormatGbrp16Le)
	if err := table.AllocBuffer(alignment); err != nil {
		table.Free()
		return Frame{}, err
	}
	last := float64(steps - 1)
	for i := range side * side {
		rgb := [3]float64{float64(i%steps) / last, float64(i/steps%steps) / last, float64(i/steps/steps) / last}
		for plane, value := range entry(rgb) {
			words := table.Words(plane)
			words[i/side*(len(words)/side)+i%side] = uint16(math.Round(value * math.MaxUint16))
		}
	}
	return table, nil
}

// Words returns a plane of 16 bits and of the frame's height, with the padding of its rows.
func (f Frame) Words(plane int) []uint16 {
	raw := f.c()
	return unsafe.Slice((*uint16)(unsafe.Pointer(raw.data[plane])), raw.height*raw.linesize[plane]/2)
}

// TagAsBT709 declares a frame's three planes of 16 bits to be Y, Cb and Cr of full range.
func (f Frame) TagAsBT709() {
	f.SetPixelFormat(astiav.PixelFormatYuv444P16Le)
	f.SetColorSpace(astiav.ColorSpaceBt709)
	f.SetColorRange(astiav.ColorRangeJpeg)
	f.c().color_primaries, f.c().color_trc = C.AVCOL_PRI_BT709, C.AVCOL_TRC_BT709
}

// AssumeBT2020 gives that matrix to a frame that names none.
func (f Frame) AssumeBT2020() {
	if f.ColorSpace() == astiav.ColorSpaceUnspecified {
		f.SetColorSpace(astiav.ColorSpaceBt2020Ncl)
	}
}
