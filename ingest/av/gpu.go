package av

/*
#cgo cuda LDFLAGS: -ldl
#include <stdlib.h>
#include <libavutil/hwcontext.h>
#include "gpu.h"
*/
import "C"

import (
	"cmp"
	"errors"
	"strconv"
	"unsafe"
)

// GPU has a CUDA stream, and keeps NVDEC's sessions and frames for one decoder after another. Its holder must free it.
type GPU struct{ c *C.Gpu }

// OpenGPU uses the primary context of the device with the given number.
func OpenGPU(number int, log LogCapture) (*GPU, error) {
	if !C.streamd_watch_nvdec() { // FFmpeg passes over some refusals, and their frames would be wrong with no sign
		return nil, errors.New("this libavcodec's calls to it cannot be watched")
	}
	const primaryContext = 1
	name := C.CString(strconv.Itoa(number))
	defer C.free(unsafe.Pointer(name))
	var gpu *C.Gpu
	logged, err := log.During(func() error {
		var device *C.AVBufferRef
		if result := C.av_hwdevice_ctx_create(&device, C.AV_HWDEVICE_TYPE_CUDA, name, nil, primaryContext); result < 0 {
			return errorOf(result)
		}
		return errorOf(C.streamd_gpu_open(&gpu, device))
	})
	if err != nil {
		return nil, errors.New(cmp.Or(logged.FirstError, err.Error()))
	}
	return &GPU{gpu}, nil
}

// Free does nothing to a nil GPU. Its decoders must have been freed, but their frames stay valid.
func (g *GPU) Free() {
	if g != nil {
		C.streamd_gpu_close(g.c)
	}
}

func (g *GPU) serve(d *Decoder) { C.streamd_gpu_serve(g.c, d.c) }

// Await returns once a frame on a GPU is complete, so that any stream may read it. It waits for no other decoder.
func (f Frame) Await() error { return errorOf(C.streamd_gpu_await(f.c())) }
