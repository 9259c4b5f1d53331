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
	"errors"
	"fmt"
	"runtime/cgo"
	"strings"
	"syscall"
	"unsafe"
)

// ffmpegError is a negative result of one of FFmpeg's calls.
type ffmpegError C.int

const (
	errAgain           ffmpegError = -C.EAGAIN
	errIO              ffmpegError = -C.EIO
	errNoMemory        ffmpegError = -C.ENOMEM
	errEnd             ffmpegError = C.AVERROR_EOF
	errExternal        ffmpegError = C.AVERROR_EXTERNAL
	errInvalidData     ffmpegError = C.AVERROR_INVALIDDATA
	errUnknownProtocol ffmpegError = C.AVERROR_PROTOCOL_NOT_FOUND
)

func (e ffmpegError) Error() string {
	var text [C.AV_ERROR_MAX_STRING_SIZE]C.char
	C.av_strerror(C.int(e), &text[0], C.size_t(len(text)))
	return C.GoString(&text[0])
}

// Unwrap returns the system's error, if it is one.
func (e ffmpegError) Unwrap() error {
	const firstTag = 1 << 12 // FFmpeg's own errors are four letters
	if -e >= firstTag {
		return nil
	}
	return syscall.Errno(-e)
}

// statuses are the HTTP answers that FFmpeg has errors for. It does not tell the other 4xx, or any 5xx, apart.
var statuses = map[error]int{
	ffmpegError(C.AVERROR_HTTP_BAD_REQUEST): 400, ffmpegError(C.AVERROR_HTTP_UNAUTHORIZED): 401, ffmpegError(C.AVERROR_HTTP_FORBIDDEN): 403,
	ffmpegError(C.AVERROR_HTTP_NOT_FOUND): 404, ffmpegError(C.AVERROR_HTTP_TOO_MANY_REQUESTS): 429,
}

// explain puts a failure to open or to read into words.
func (h hearing) explain(err error) error {
	code, isFFmpegs := errors.AsType[ffmpegError](err)
	said := func(words string) bool { return strings.Contains(h.firstError, words) }
	switch {
	case !isFFmpegs, code == errUnknownProtocol:
		return err
	case h.tooLarge != nil:
		return h.tooLarge
	case h.badOption != "":
		return failf(badOption, "FFmpeg refuses the value of the option %q", h.badOption)
	case statuses[code] != 0:
		return explainStatus(statuses[code])
	case code == C.AVERROR_HTTP_OTHER_4XX:
		return failf(refused, "the server refuses the request (4xx); check the URL's path and parameters")
	case code == C.AVERROR_HTTP_SERVER_ERROR:
		return failf(busy, "the server is busy or not ready (5xx); it may be starting, or have too many viewers")
	case said("moov atom not found"):
		return failf(noVideo, "it is not a video, or is an MP4 with no index, as when a recording was not finished")
	case h.cutShort && code == errIO:
		return failf(disconnected, "the server's answer ended too soon; an MP4 with its index at the end needs a server that takes Range requests")
	case said("Failed to resolve hostname"):
		return errUnknownHost
	case said("certificate verify failed"):
		return errCertificate
	case said("Incorrect username"), said("No credentials set"):
		return ErrUnauthorized
	case said("not on whitelist"):
		return failf(forbidden, "it refers to a local file or to a protocol that it may not use")
	case code == errInvalidData, code == errEnd:
		return errNotVideo
	case explainSystem(code.Unwrap()) != nil:
		return explainSystem(code.Unwrap())
	case h.firstError != "":
		return fmt.Errorf("%w: %s", code, h.firstError)
	default:
		return code
	}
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

func codecName(id C.enum_AVCodecID) string { return C.GoString(C.avcodec_get_name(id)) }

// streamdInterrupted is asked by FFmpeg, while it waits, whether a context has ended.
//
//export streamdInterrupted
func streamdInterrupted(ctx C.uintptr_t) C.int {
	if cgo.Handle(ctx).Value().(context.Context).Err() != nil {
		return 1
	}
	return 0
}
