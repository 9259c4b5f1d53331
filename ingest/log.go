package ingest

/*
#include <libavutil/avutil.h>
void streamd_capture_ffmpeg_log(void);
int streamd_take_cut_short(void);
*/
import "C"

import (
	"log/slog"
	"runtime"
	"strings"
	"sync"

	"github.com/asticode/go-astiav"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/location"
)

var setUpFFmpeg = sync.OnceFunc(func() {
	C.streamd_capture_ffmpeg_log()
	astiav.RegisterAllDevices()
})

var logBudget = rate.NewLimiter(5, 50)

//export streamdLogFFmpeg
func streamdLogFFmpeg(line *C.char) {
	if logBudget.Allow() {
		slog.Debug("FFmpeg", "message", location.Redact(strings.TrimSpace(C.GoString(line))))
	}
}

// findsCutShort reports whether a Matroska file ended too soon during a call. FFmpeg says so only in its log.
func findsCutShort(call func()) bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.streamd_take_cut_short()
	call()
	return C.streamd_take_cut_short() != 0
}

// FFmpegVersion returns the version and the licence of the FFmpeg in use.
func FFmpegVersion() (version, license string) {
	return C.GoString(C.av_version_info()), C.GoString(C.avutil_license())
}
