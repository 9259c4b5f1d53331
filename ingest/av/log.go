package av

// #include "log.h"
import "C"

import (
	"context"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/asticode/go-astiav"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/location"
)

var setUp = sync.OnceFunc(func() {
	C.streamd_install_log()
	astiav.RegisterAllDevices()
})

// LogCapture logs what the libraries say about one source, without its secrets and at a bounded rate.
type LogCapture struct {
	Scrub  func(string) string
	log    *slog.Logger
	budget *rate.Limiter
}

// NewLogCapture returns one that hides only the secrets that all logs do. Its copies share its rate.
func NewLogCapture(log *slog.Logger) LogCapture {
	setUp()
	return LogCapture{location.Location{}.Scrubber(), log, rate.NewLimiter(1, 20)}
}

// Print logs each line at the debug level.
func (c LogCapture) Print(library, lines string) {
	for line := range strings.Lines(lines) {
		if c.log.Enabled(context.Background(), slog.LevelDebug) && c.budget.Allow() {
			c.log.Debug(library, "message", c.Scrub(strings.TrimSpace(line)))
		}
	}
}

var threadsBudget = rate.NewLimiter(1, 20)

// streamdLogFFmpeg takes the lines of FFmpeg's own threads, which name no source.
//
//export streamdLogFFmpeg
func streamdLogFFmpeg(line *C.char) {
	LogCapture{location.Location{}.Scrubber(), slog.Default(), threadsBudget}.Print("FFmpeg", C.GoString(line))
}

// Logged has what FFmpeg says only in its log.
type Logged struct {
	CutShort      bool  // a Matroska file or an HTTP answer ended too soon
	UnsizedEnd    bool  // an HTTP answer of no stated length ended, which FFmpeg takes for an error
	PacketsLost   bool  // its RTP reader met a gap
	SegmentLost   bool  // a playlist went on without one
	SegmentFailed bool  // DASH could not open one, which may also lie past the end or be still to come
	PlaylistLost  bool  // it could not be loaded again
	Restarted     bool  // a playlist has begun again, and FFmpeg would wait until it is back where it was
	Redirect      error // an RTSP server's, at which FFmpeg was stopped
	DemuxerError  bool
	CounterGaps   []CounterGap
	TooLarge      error

	RTP        RTPCounts
	Renumbered bool // RTP's sequence numbers have gone back, at which FFmpeg was stopped
	SetUp      bool // an RTSP server has agreed to send a track
	WideTables bool // JPEG over RTP has 16-bit tables, which FFmpeg misreads
	GPUError   bool // a call to the driver failed, after which FFmpeg may hand out an old picture

	// What the first error says.
	NoIndex, UnknownHost, LoginRefused, NotAllowed, FormatRefused, NoFilter bool

	BadOption, FirstError string
}

// ErrNoTransport is the answer of FFmpeg's RTSP client to a server that refuses the transport.
const ErrNoTransport = -astiav.Error(syscall.EPROTONOSUPPORT)

// ErrRenumbered ends a connection whose packets FFmpeg takes for old ones.
var ErrRenumbered = failure.New(failure.Disconnected, "the camera has begun to number its packets again")

// RTPCounts are of the packets that FFmpeg's RTSP client has read.
type RTPCounts struct {
	Interleaved int     // those that came over TCP
	Gaps        int     // in their sequence numbers
	GapsAt      []int64 // the bytes of video before each; of very many, before the first ones and the last
}

// phrase is part of a message of one of FFmpeg's libraries.
type phrase struct{ library, words string }

// phrases returns all that the log is searched for.
func phrases() (all []phrase) {
	for _, p := range C.streamd_phrases {
		all = append(all, phrase{C.GoString(p.library), C.GoString(p.words)})
	}
	return all
}

// CounterGap is a gap in the counters of an MPEG-TS stream, just before a byte.
type CounterGap struct {
	Stream   int
	Position int64
}

// During returns what FFmpeg logs on this thread during a call, and the call's error.
func (c LogCapture) During(call func() error) (Logged, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	raw := C.streamd_start_capture()
	err := call()
	raw.capturing = false
	c.Print("FFmpeg", C.GoString(&raw.lines[0]))
	logged := Logged{
		CutShort: bool(raw.cut_short), UnsizedEnd: bool(raw.unsized_end), PacketsLost: bool(raw.packets_lost),
		SegmentLost: bool(raw.segment_lost), PlaylistLost: bool(raw.playlist_lost), Restarted: bool(raw.restarted),
		DemuxerError: bool(raw.demuxer_error), BadOption: C.GoString(&raw.bad_option[0]),
		TooLarge:      failure.CheckSize(int(raw.width), int(raw.height)),
		SegmentFailed: bool(raw.segment_failed), Renumbered: bool(raw.renumbered), GPUError: bool(raw.gpu_error),
		NoIndex: bool(raw.no_index), UnknownHost: bool(raw.unknown_host), LoginRefused: bool(raw.login_refused),
		NotAllowed: bool(raw.not_allowed), FormatRefused: bool(raw.format_refused), NoFilter: bool(raw.no_filter),
		SetUp: bool(raw.set_up), WideTables: bool(raw.wide_tables),
		RTP: RTPCounts{Interleaved: int(raw.interleaved), Gaps: int(raw.rtp_gap_count)},
	}
	for _, at := range raw.rtp_gaps[:min(logged.RTP.Gaps, len(raw.rtp_gaps))] {
		logged.RTP.GapsAt = append(logged.RTP.GapsAt, int64(at))
	}
	if raw.redirected {
		logged.Redirect = failure.Redirect{Location: C.GoString(&raw.location[0])}
	}
	for _, gap := range raw.gaps[:raw.gap_count] {
		logged.CounterGaps = append(logged.CounterGaps, CounterGap{int(gap.stream), int64(gap.position)})
	}
	if line, _, whole := strings.Cut(C.GoString(&raw.first_error[0]), "\n"); whole {
		logged.FirstError = c.Scrub(strings.TrimRight(line, "."))
	}
	return logged, err
}
