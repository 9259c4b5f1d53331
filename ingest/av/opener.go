package av

/*
#include <stdlib.h>
#include <libavutil/opt.h>
#include "opener.h"

static int has_option(const AVClass *class, const char *name) {
	return class && av_opt_find(&class, name, NULL, 0, AV_OPT_SEARCH_FAKE_OBJ);
}
*/
import "C"

import (
	"io"
	"slices"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/streamd-io/streamd/ingest/failure"
)

// Answer is what a server sends for a URL, before any demuxer has seen it. It must not outlive its container.
type Answer struct {
	Unused map[string]string // the options that the protocol had no use for

	io *C.AVIOContext
}

// Fetch asks for a URL. The answer must be closed, or else be given to Adopt.
func (c *Container) Fetch(url string, options map[string]string) (a *Answer, err error) {
	target := C.CString(url)
	defer C.free(unsafe.Pointer(target))
	c.opener.interrupt = **inner[C.AVIOInterruptCB](c.interrupter) // its first field
	var opened *C.AVIOContext
	unused, err := withOptions(options, func(d *astiav.Dictionary) error {
		return errorOf(C.streamd_fetch(c.opener, &opened, target, (**C.AVDictionary)(unsafe.Pointer(d))))
	})
	return &Answer{unused, opened}, err
}

// Read returns what has come, without waiting for more.
func (a *Answer) Read(to []byte) (int, error) {
	n := C.avio_read_partial(a.io, (*C.uchar)(unsafe.SliceData(to)), C.int(len(to)))
	switch {
	case n > 0:
		return int(n), nil
	case n == 0, n == C.AVERROR_EOF:
		return 0, io.EOF
	default:
		return 0, errorOf(n)
	}
}

// Size is not above 0 if unknown.
func (a *Answer) Size() int64 { return int64(C.avio_seek(a.io, 0, C.AVSEEK_SIZE)) }

// Close may be called again.
func (a *Answer) Close() {
	opened := a.io
	a.io = nil
	C.avio_closep(&opened)
}

// RewindBytes of an answer may be read before it is adopted, with no need to ask for it again.
const RewindBytes = 32 << 10

// Adopt has Open read an answer from its start, where it would ask for the URL.
func (c *Container) Adopt(a *Answer) error {
	if at := C.avio_seek(a.io, 0, io.SeekStart); at < 0 {
		return errorOf(C.int(at))
	}
	c.opener.source, c.opener.answered, a.io = a.io, 1, nil
	return nil
}

// FinishOpening must follow Open, whose error it takes. It returns that, or a better one.
func (c *Container) FinishOpening(err error) error {
	c.opener.opening = nil
	C.avio_closep(&c.opener.source)
	if C.streamd_is_looping(c.opener) != 0 {
		return failure.ErrPlaylistLoop
	}
	return err
}

// IsDemuxersOption reports whether all demuxers have an option, or one of those that are named.
func IsDemuxersOption(option string, demuxers ...string) bool {
	name := C.CString(option)
	defer C.free(unsafe.Pointer(name))
	return C.has_option(C.avformat_get_class(), name) != 0 || slices.ContainsFunc(demuxers, func(demuxer string) bool {
		format := astiav.FindInputFormat(demuxer)
		return format != nil && C.has_option((*inner[C.AVInputFormat](format)).priv_class, name) != 0
	})
}
