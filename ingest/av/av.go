// Package av is the only way to FFmpeg: go-astiav, and cgo for what that lacks. It is not for other programs.
package av

/*
#cgo pkg-config: libavcodec libavformat libavutil
#include <libavutil/avutil.h>
*/
import "C"

import (
	"errors"
	"fmt"
	"syscall"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/failure"
)

// NoTime stands for a timestamp that is missing.
const NoTime = astiav.NoPtsValue

// The results of FFmpeg's calls that callers tell apart.
const (
	ErrAgain           = astiav.ErrEagain
	ErrIO              = astiav.ErrEio
	ErrEnd             = astiav.ErrEof
	ErrExternal        = astiav.ErrExternal
	ErrInvalidData     = astiav.ErrInvaliddata
	ErrUnknownProtocol = astiav.ErrProtocolNotFound
	ErrNoMemory        = -astiav.Error(syscall.ENOMEM)
)

// Version returns the version and the licence of the FFmpeg in use.
func Version() (version, license string) {
	return C.GoString(C.av_version_info()), C.GoString(C.avutil_license())
}

// inner reaches the C pointer that is the only field of an astiav wrapper. A test holds astiav to that layout.
func inner[T, Wrapper any](wrapper *Wrapper) **T { return (**T)(unsafe.Pointer(wrapper)) }

func errorOf(result C.int) error {
	if result >= 0 {
		return nil
	}
	return astiav.Error(result)
}

// ratio is 0 for a fraction that FFmpeg does not know.
func ratio(r astiav.Rational) float64 {
	if r.Num() <= 0 || r.Den() <= 0 {
		return 0
	}
	return r.Float64()
}

// statuses are the HTTP answers that FFmpeg has errors for. It does not tell the other 4xx, or any 5xx, apart.
var statuses = map[astiav.Error]int{
	astiav.ErrHttpBadRequest: 400, astiav.ErrHttpUnauthorized: 401, astiav.ErrHttpForbidden: 403,
	astiav.ErrHttpNotFound: 404, C.AVERROR_HTTP_TOO_MANY_REQUESTS: 429,
}

// Explain puts a failure to open or to read into words.
func (l Logged) Explain(err error) error {
	code, isFFmpegs := errors.AsType[astiav.Error](err)
	if !isFFmpegs || code == ErrUnknownProtocol {
		return err
	}
	switch ofSystem := failure.OfSystem(syscall.Errno(-code)); {
	case l.Redirect != nil:
		return l.Redirect
	case l.Renumbered:
		return ErrRenumbered
	case l.TooLarge != nil:
		return l.TooLarge
	case l.BadOption != "":
		return failure.New(failure.BadOption, "FFmpeg refuses the value of the option %q", l.BadOption)
	case statuses[code] != 0:
		return failure.OfStatus(statuses[code])
	case code == astiav.ErrHttpOther4Xx:
		return failure.New(failure.Refused, "the server refuses the request (4xx); check the URL's path and parameters")
	case code == astiav.ErrHttpServerError:
		return failure.New(failure.Busy,
			"the server is busy or not ready (5xx); it may be starting, or have too many viewers")
	case l.NoIndex:
		return failure.New(failure.NoVideo,
			"it is not a video, or is an MP4 with no index, as when a recording was not finished; "+
				"wait for its end or repair it with untrunc, and record to Matroska, MPEG-TS or fragmented MP4")
	case l.CutShort && code == ErrIO:
		return failure.New(failure.Disconnected,
			"the server's answer ended too soon; an MP4 with its index at the end needs a server that takes Range requests")
	case l.UnknownHost:
		return failure.ErrUnknownHost
	case l.LoginRefused:
		return failure.ErrUnauthorized
	case l.NotAllowed:
		return failure.New(failure.Forbidden, "it refers to a local file or to a protocol that it may not use")
	case code == astiav.ErrPatchwelcome:
		return failure.New(failure.Unsupported, "FFmpeg cannot read this kind of file, or not in one pass; "+
			"a tiled picture needs a file, or a server that takes Range requests")
	case code == ErrInvalidData, code == ErrEnd:
		return failure.ErrNotVideo
	case ofSystem != nil:
		return ofSystem
	case l.FirstError != "":
		return fmt.Errorf("%w: %s", code, l.FirstError)
	default:
		return code
	}
}
