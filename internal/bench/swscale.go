// Package bench times the CPU executor beside the fastest ways to do the same with swscale, OpenCV and torchvision.
package bench

/*
#cgo pkg-config: libswscale libavutil
#cgo CFLAGS: -O3
#include <libswscale/swscale.h>

#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif

VECTORISED static void planar_to_float(const uint8_t *restrict from, float *restrict to, long count) {
	for (long i = 0; i < count; i++) to[i] = from[i] * (1.0f / 255);
}

VECTORISED static void packed_to_float(const uint8_t *restrict from, float *restrict r, float *restrict g, float *restrict b, long count) {
	for (long i = 0; i < count; i++)
		r[i] = from[3 * i] * (1.0f / 255), g[i] = from[3 * i + 1] * (1.0f / 255), b[i] = from[3 * i + 2] * (1.0f / 255);
}

// The canvas is a square that already holds its padding.
static void letterbox(struct SwsContext *scaler, const uint8_t *y, const uint8_t *u, const uint8_t *v, int luma_stride, int chroma_stride,
		int height, uint8_t *canvas, int side, int top, int planar, float *out) {
	const long area = side * side;
	const uint8_t *from[4] = {y, u, v};
	const int from_strides[4] = {luma_stride, chroma_stride, chroma_stride};
	if (planar) {
		uint8_t *to[4] = {canvas + area + top * side, canvas + 2 * area + top * side, canvas + top * side};
		sws_scale(scaler, from, from_strides, 0, height, to, (int[4]){side, side, side});
		planar_to_float(canvas, out, 3 * area);
	} else {
		sws_scale(scaler, from, from_strides, 0, height, (uint8_t *[4]){canvas + 3 * top * side}, (int[4]){3 * side});
		packed_to_float(canvas, out, out + area, out + 2 * area, area);
	}
}
*/
import "C"

import (
	"bytes"
	"image"
	"unsafe"

	"github.com/streamd-io/streamd/tensor"
)

// Peer letterboxes a wide yuv420p frame into a square of channels-first float32.
type Peer struct {
	Name string
	Run  func(in *[3]tensor.Plane, out []byte)
}

// Swscale returns swscale with each of its two bilinear filters and its two ways to RGB,
// each followed by a vectorised scale to float.
func Swscale(frame tensor.Format, side int, content image.Rectangle) (peers []Peer, free func()) {
	var scalers []*C.struct_SwsContext
	for filter, flags := range map[string]C.int{"bilinear": C.SWS_BILINEAR, "fast_bilinear": C.SWS_FAST_BILINEAR} {
		for planar, target := range []C.enum_AVPixelFormat{C.AV_PIX_FMT_RGB24, C.AV_PIX_FMT_GBRP} {
			scaler := C.sws_getContext(C.int(frame.Width), C.int(frame.Height), C.AV_PIX_FMT_YUV420P,
				C.int(content.Dx()), C.int(content.Dy()), target, flags, nil, nil, nil)
			scalers = append(scalers, scaler)
			canvas := bytes.Repeat([]byte{114}, 3*side*side)
			first := func(data []byte) *C.uint8_t { return (*C.uint8_t)(&data[0]) }
			peers = append(peers, Peer{filter + []string{"/rgb24", "/gbrp"}[planar], func(in *[3]tensor.Plane, out []byte) {
				C.letterbox(scaler, first(in[0].Data), first(in[1].Data), first(in[2].Data), C.int(in[0].Stride), C.int(in[1].Stride),
					C.int(frame.Height), first(canvas), C.int(side), C.int(content.Min.Y), C.int(planar), (*C.float)(unsafe.Pointer(&out[0])))
			}})
		}
	}
	return peers, func() {
		for _, scaler := range scalers {
			C.sws_freeContext(scaler)
		}
	}
}
