package ingest

/*
#cgo pkg-config: libavcodec libavdevice libavformat libavutil libswscale
#include <errno.h>
#include <libavcodec/avcodec.h>
#include <libavutil/pixdesc.h>
*/
import "C"

import (
	"context"
	"runtime/cgo"
	"unsafe"
)

// ffmpegError is a negative result of one of FFmpeg's calls.
type ffmpegError C.int

const (
	errAgain            ffmpegError = -C.EAGAIN
	errNoMemory         ffmpegError = -C.ENOMEM
	errEnd              ffmpegError = C.AVERROR_EOF
	errExternal         ffmpegError = C.AVERROR_EXTERNAL
	errInvalidData      ffmpegError = C.AVERROR_INVALIDDATA
	errUnknownProtocol  ffmpegError = C.AVERROR_PROTOCOL_NOT_FOUND
	errHTTPUnauthorized ffmpegError = C.AVERROR_HTTP_UNAUTHORIZED
)

func (e ffmpegError) Error() string {
	var text [C.AV_ERROR_MAX_STRING_SIZE]C.char
	C.av_strerror(C.int(e), &text[0], C.size_t(len(text)))
	return C.GoString(&text[0])
}

func errorOf(result C.int) error {
	if result >= 0 {
		return nil
	}
	return ffmpegError(result)
}

// cString is for a call that does not keep the text. The collector frees it.
func cString(text string) *C.char {
	return (*C.char)(unsafe.Pointer(unsafe.SliceData(append([]byte(text), 0))))
}

func pixelsName(pixels C.enum_AVPixelFormat) string { return C.GoString(C.av_get_pix_fmt_name(pixels)) }

func codecName(codec *C.AVCodecParameters) string {
	return C.GoString(C.avcodec_get_name(codec.codec_id))
}

// streamdInterrupted is asked by FFmpeg, while it waits, whether a context has ended.
//
//export streamdInterrupted
func streamdInterrupted(ctx C.uintptr_t) C.int {
	if cgo.Handle(ctx).Value().(context.Context).Err() != nil {
		return 1
	}
	return 0
}
