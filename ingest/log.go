package ingest

/*
#include <libavdevice/avdevice.h>
#include "heard.h"
*/
import "C"

import (
	"context"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/location"
)

var setUpFFmpeg = sync.OnceFunc(func() {
	C.streamd_capture_ffmpeg_log()
	C.avdevice_register_all()
})

// ear logs what the libraries say about one source, without its secrets and at a bounded rate.
type ear struct {
	log    *slog.Logger
	scrub  func(string) string
	budget *rate.Limiter
}

func newLogBudget() *rate.Limiter { return rate.NewLimiter(1, 20) }

func (e *ear) pass(library, lines string) {
	for line := range strings.Lines(lines) {
		if e.log.Enabled(context.Background(), slog.LevelDebug) && e.budget.Allow() {
			e.log.Debug(library, "message", e.scrub(strings.TrimSpace(line)))
		}
	}
}

var threadsBudget = newLogBudget()

// streamdLogFFmpeg takes the lines of FFmpeg's own threads, which name no source.
//
//export streamdLogFFmpeg
func streamdLogFFmpeg(line *C.char) {
	(&ear{slog.Default(), location.Location{}.Scrubber(), threadsBudget}).pass("FFmpeg", C.GoString(line))
}

// hearing has what FFmpeg says only in its log.
type hearing struct {
	cutShort, unsizedEnd, packetsLost, segmentLost, playlistLost, restarted, demuxerError bool
	losses                                                                                []C.Loss
	tooLarge                                                                              error
	badOption, firstError                                                                 string
}

// listen returns what FFmpeg logs on this thread during a call.
func (e *ear) listen(call func()) hearing {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	heard := C.streamd_start_listening()
	call()
	heard.listening = 0
	e.pass("FFmpeg", C.GoString(&heard.lines[0]))
	h := hearing{cutShort: heard.cut_short != 0, packetsLost: heard.packets_lost != 0, tooLarge: checkSize(int(heard.width), int(heard.height))}
	h.unsizedEnd, h.segmentLost, h.demuxerError = heard.unsized_end != 0, heard.segment_lost != 0, heard.demuxer_error != 0
	h.playlistLost = heard.playlist_lost != 0
	h.restarted, h.losses, h.badOption = heard.restarted != 0, slices.Clone(heard.loss[:heard.losses]), C.GoString(&heard.bad_option[0])
	if line, _, whole := strings.Cut(C.GoString(&heard.first_error[0]), "\n"); whole {
		h.firstError = e.scrub(strings.TrimRight(line, "."))
	}
	return h
}

// FFmpegVersion returns the version and the licence of the FFmpeg in use.
func FFmpegVersion() (version, license string) {
	return C.GoString(C.av_version_info()), C.GoString(C.avutil_license())
}
