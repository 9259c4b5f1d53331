// Package turbojpeg encodes pictures with libjpeg-turbo, which FFmpeg brings along.
//
// FFmpeg's own encoder must be opened again for each size, and the crops of a frame all differ.
package turbojpeg

/*
#cgo pkg-config: libturbojpeg
#include <turbojpeg.h>

static tjhandle new_encoder(void) { return tj3Init(TJINIT_COMPRESS); } // which may be a macro
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/streamd-io/streamd/internal/plan"
)

var pixelFormats = map[string]C.int{"rgb": C.TJPF_RGB, "bgr": C.TJPF_BGR, "gray": C.TJPF_GRAY}

// Encode returns the file for an image of uint8 whose color is rgb, bgr or gray. Its chroma is 4:2:0.
func Encode(image plan.Image, color string, pixels []byte, quality int) ([]byte, error) {
	format, isKnown := pixelFormats[color]
	channels, sampling := plan.Channels, C.int(C.TJSAMP_420)
	if format == C.TJPF_GRAY {
		channels, sampling = 1, C.TJSAMP_GRAY
	}
	if !isKnown || len(pixels) != image.Width*image.Height*channels {
		return nil, fmt.Errorf("a JPEG cannot hold %s in %s", image.Describe(1), color)
	}
	if image.Planar && image.Channels > 1 {
		pixels = interleave(pixels)
	}
	encoder := C.new_encoder()
	if encoder == nil {
		return nil, errors.New("there is no memory for a JPEG encoder")
	}
	defer C.tj3Destroy(encoder)
	C.tj3Set(encoder, C.TJPARAM_SUBSAMP, sampling)
	C.tj3Set(encoder, C.TJPARAM_QUALITY, C.int(quality))

	var file *C.uchar
	var size C.size_t
	width, height := C.int(image.Width), C.int(image.Height)
	status := C.tj3Compress8(encoder, (*C.uchar)(&pixels[0]), width, 0, height, format, &file, &size)
	defer C.tj3Free(unsafe.Pointer(file))
	if status != 0 {
		return nil, fmt.Errorf("encoding a JPEG: %s", C.GoString(C.tj3GetErrorStr(encoder)))
	}
	return C.GoBytes(unsafe.Pointer(file), C.int(size)), nil
}

func interleave(planes []byte) []byte {
	pixels, count := make([]byte, len(planes)), len(planes)/plan.Channels
	for c := range plan.Channels {
		for i, value := range planes[c*count:][:count] {
			pixels[i*plan.Channels+c] = value
		}
	}
	return pixels
}
