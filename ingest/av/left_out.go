package av

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>

static int leaves_out_svg(void) { return dlsym(RTLD_DEFAULT, "streamd_leaves_out_svg") != 0; }
*/
import "C"

import (
	"strings"

	"github.com/streamd-io/streamd/ingest/failure"
)

// The wheel and the archive have stand-ins for some of FFmpeg's libraries, which packaging/stage writes.

// isLeftOut reports whether FFmpeg lists a decoder for the codec that has only a stand-in behind it.
func isLeftOut(codec string) bool { return codec == "svg" && C.leaves_out_svg() != 0 }

// Lacking returns an error if a call has failed for want of a library or a filter.
func (l Logged) Lacking() error {
	switch {
	case strings.HasPrefix(l.FirstError, "this build of streamd leaves out"):
		return failure.New(failure.Unsupported, "%s; use a streamd from `make build`", l.FirstError)
	case l.NoFilter:
		return failure.New(failure.NoVideo, "FFmpeg refuses this filter graph, since it has no filter of one of its "+
			"names; check them. The streamd that pip installs has none of FFmpeg's GPL filters, such as eq")
	default:
		return nil
	}
}
