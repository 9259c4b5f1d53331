package av

/*
#include <libavcodec/avcodec.h>
#include <libavutil/pixdesc.h>
*/
import "C"

import "encoding/binary"

// margins are what a container cuts from each side of the decoded picture, before that is turned.
type margins struct{ top, bottom, left, right int }

func marginsOf(list *C.AVPacketSideData, count C.int) margins {
	data := sideData(list, count, C.AV_PKT_DATA_FRAME_CROPPING)
	if len(data) < 4*4 {
		return margins{}
	}
	at := func(i int) int { return int(binary.LittleEndian.Uint32(data[4*i:])) }
	return margins{at(0), at(1), at(2), at(3)}
}

func (t *Track) margins() margins { return marginsOf(t.c().coded_side_data, t.c().nb_coded_side_data) }

// IsCropped reports whether the container crops the frames, whose size then depends on their pixel format.
func (t *Track) IsCropped() bool { return t.margins() != margins{} }

// crop copies nothing. Like the ffmpeg program, it rounds the corner and the size down to whole samples of chroma.
// Margins that leave nothing are ignored.
func (f Frame) crop(m margins) {
	if m == (margins{}) {
		return
	}
	raw := f.c()
	layout := C.av_pix_fmt_desc_get(C.enum_AVPixelFormat(f.storedFormat()))
	oddX, oddY := 1<<layout.log2_chroma_w-1, 1<<layout.log2_chroma_h-1
	// On a GPU, the codec's own crop on the left and at the top is still to be done.
	width := (f.Width() - int(raw.crop_left) - m.left - m.right) &^ oddX
	height := (f.Height() - int(raw.crop_top) - m.top - m.bottom) &^ oddY
	if width > 0 && height > 0 && layout.flags&C.AV_PIX_FMT_FLAG_BITSTREAM == 0 {
		f.narrow(int(raw.crop_left)+m.left&^oddX, int(raw.crop_top)+m.top&^oddY, width, height)
	}
}

// narrow makes a frame into a part of itself.
func (f Frame) narrow(x, y, width, height int) {
	raw := f.c()
	raw.crop_left, raw.crop_right = C.size_t(x), C.size_t(f.Width()-x-width)
	raw.crop_top, raw.crop_bottom = C.size_t(y), C.size_t(f.Height()-y-height)
	C.av_frame_apply_cropping(raw, C.AV_FRAME_CROP_UNALIGNED) // it fails only for a part that lies outside
}
