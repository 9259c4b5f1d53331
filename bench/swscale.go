package main

/*
#cgo pkg-config: libswscale libavutil
#cgo CFLAGS: -O3
#include <libswscale/swscale.h>
#include <stdbool.h>

#define TO_FLOAT(name) \
	static void name(const uint8_t *restrict from, float *restrict to, long count) { \
		for (long i = 0; i < count; i++) to[i] = from[i] * (1.0f / 255); \
	}

#ifdef __x86_64__
#define CLONES(...) __attribute__((target_clones(__VA_ARGS__)))
#else
#define CLONES(...)
#endif

CLONES("avx512f", "avx2", "default") TO_FLOAT(to_float_widest)
CLONES("avx2", "default") TO_FLOAT(to_float_narrow)

static void to_float(const uint8_t *from, float *to, long count, bool avx512) {
	(avx512 ? to_float_widest : to_float_narrow)(from, to, count);
}

static void scale(struct SwsContext *scaler, int height,
		uint8_t *a, uint8_t *b, uint8_t *c, int stride, int chroma_stride,
		uint8_t *to_a, uint8_t *to_b, uint8_t *to_c, int to_stride, int to_chroma_stride) {
	sws_scale(scaler, (const uint8_t *[4]){a, b, c}, (int[4]){stride, chroma_stride, chroma_stride}, 0, height,
		(uint8_t *[4]){to_a, to_b, to_c}, (int[4]){to_stride, to_chroma_stride, to_chroma_stride});
}
*/
import "C"

import (
	"image"
	"unsafe"

	"github.com/streamd-io/streamd/tensor"
)

// way letterboxes a wide yuv420p frame into a square of channels-first float32 that already holds its padding.
type way func(in *[3]tensor.Plane)

// swscale returns its two bilinear filters with each of its routes to float, by "peer/setting".
// Packed RGB is slower than any of them, as it must then be taken apart.
// It calls the library itself because go-astiav scales only between frames of its own, which it fills and reads by
// copying. That would add to the peer's time.
func swscale(frame tensor.Format, content image.Rectangle, out []byte, avx512 bool) (map[string]way, func()) {
	var scalers []*C.struct_SwsContext
	size, area := content.Size(), content.Dx()*content.Dy()
	first := func(plane tensor.Plane) *C.uint8_t { return (*C.uint8_t)(&plane.Data[0]) }
	step := func(from image.Point, format C.enum_AVPixelFormat, flags C.int, to *[3]tensor.Plane) way {
		scaler := C.sws_getContext(C.int(from.X), C.int(from.Y), C.AV_PIX_FMT_YUV420P,
			C.int(size.X), C.int(size.Y), format, flags, nil, nil, nil)
		scalers = append(scalers, scaler)
		return func(in *[3]tensor.Plane) {
			C.scale(scaler, C.int(from.Y),
				first(in[0]), first(in[1]), first(in[2]), C.int(in[0].Stride), C.int(in[1].Stride),
				first(to[0]), first(to[1]), first(to[2]), C.int(to[0].Stride), C.int(to[1].Stride))
		}
	}
	var yuv, gbr, floats [3]tensor.Plane
	for i := range 3 {
		yuv[i] = tensor.Plane{Data: make([]byte, area), Stride: size.X >> min(i, 1)}
		gbr[i] = tensor.Plane{Data: make([]byte, area+size.X), Stride: size.X} // its vectors overrun the last row
		floats[i] = tensor.Plane{Data: out[(i+1)%3*len(out)/3+4*size.X*content.Min.Y:], Stride: 4 * size.X}
	}
	widen := func() {
		for i := range 3 {
			C.to_float(first(gbr[i]), (*C.float)(unsafe.Pointer(first(floats[i]))), C.long(area), C.bool(avx512))
		}
	}
	ways := map[string]way{}
	whole := image.Pt(frame.Width, frame.Height)
	for filter, flags := range map[string]C.int{"bilinear": C.SWS_BILINEAR, "fast_bilinear": C.SWS_FAST_BILINEAR} {
		direct := step(whole, C.AV_PIX_FMT_GBRP, flags, &gbr)
		shrink := step(whole, C.AV_PIX_FMT_YUV420P, flags, &yuv)
		convert := step(size, C.AV_PIX_FMT_GBRP, flags, &gbr)
		name := "swscale/" + filter + " to "
		ways[name+"gbrpf32"] = step(whole, C.AV_PIX_FMT_GBRPF32LE, flags, &floats)
		ways[name+"gbrp"] = func(in *[3]tensor.Plane) {
			direct(in)
			widen()
		}
		if whole != size { // swscale has a quicker conversion for when it does not resize
			ways[name+"yuv420p, then gbrp"] = func(in *[3]tensor.Plane) {
				shrink(in)
				convert(&yuv)
				widen()
			}
		}
	}
	return ways, func() {
		for _, scaler := range scalers {
			C.sws_freeContext(scaler)
		}
	}
}
