package ingest

/*
#include <libavdevice/avdevice.h>
#include <libavutil/avutil.h>
typedef struct {
	int cut_short;
	char first_error[256];
} Heard;
void streamd_capture_ffmpeg_log(void);
Heard *streamd_start_listening(void);
*/
import "C"

import (
	"log/slog"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/location"
)

var setUpFFmpeg = sync.OnceFunc(func() {
	C.streamd_capture_ffmpeg_log()
	C.avdevice_register_all()
})

var logBudget = rate.NewLimiter(5, 50)

//export streamdLogFFmpeg
func streamdLogFFmpeg(line *C.char) {
	if logBudget.Allow() {
		slog.Debug("FFmpeg", "message", location.Redact(strings.TrimSpace(C.GoString(line))))
	}
}

// hearing has what FFmpeg says only in its log.
type hearing struct {
	cutShort   bool // a Matroska file ended too soon
	firstError string
}

// listen returns what FFmpeg logs on this thread during a call.
func listen(call func()) hearing {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	heard := C.streamd_start_listening()
	call()
	return hearing{heard.cut_short != 0, strings.TrimRight(C.GoString(&heard.first_error[0]), ".\n")}
}

// FFmpegVersion returns the version and the licence of the FFmpeg in use.
func FFmpegVersion() (version, license string) {
	return C.GoString(C.av_version_info()), C.GoString(C.avutil_license())
}
