// Package ingest turns a path or URL into decoded frames with true times, colour tags and orientation.
package ingest

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/tensor"
)

const (
	defaultStallTimeout = 10 * time.Second
	startupFactor       = 3
)

// Options says what to read and how.
type Options struct {
	Source             string // a path, a pattern for pictures, a URL, or lavfi: and an FFmpeg filter graph
	Username, Password string
	PasswordFile       string // read for each connection, in place of Password
	RTSPTransport      string // tcp or udp; anything else tries both
	RTSPByFFmpeg       bool   // for odd cameras and codecs, at the price of one frame's delay
	SkipTLSVerify      bool
	// FFmpeg has options for its protocols, demuxer and decoder, and "f" for a format.
	FFmpeg map[string]string
	// Track, if set, picks a video track by its number from 0, in place of the main one.
	Track *int

	StallTimeout time.Duration // for silence; 10 s if zero
	StartTimeout time.Duration // for a clean picture; three times StallTimeout if zero

	// Live, if set, says whether a source other than RTSP is a camera, in place of a guess.
	Live *bool
	Pace bool // play a file at its own speed
	Loop bool
	// Lossless makes a live source wait for the decoder, where it would drop to stay current.
	Lossless bool
	// KeepDamaged delivers a live source's damaged frames, marked, as a file's always are.
	KeepDamaged bool
	// Threads is how many cores the software decoding of a file may use; one if zero.
	Threads int
	// NVDEC, if set, decodes on a GPU.
	NVDEC *NVDEC
	// Wanted, if set, decides on each frame before any pixel of it is touched. It is given the frame's index
	// and the time played, which never steps back: not at a loop, a reconnection or a jump of the clock.
	Wanted func(index int64, elapsed time.Duration) bool
	// Due, if set, lets frames go undecoded. It reports whether Wanted could take a frame at the time elapsed, if it has
	// been asked about one at the time before. It must have no effects, since it is asked ahead of time and repeatedly.
	Due func(before, elapsed time.Duration) bool
	// KeyframesOnly decodes no other frames. They still count towards indexes and the time played.
	KeyframesOnly bool
	// OnSkip, if set, hears in place of Wanted of a frame that is not decoded: one between keyframes, or else one that is not due.
	OnSkip func(index int64, between bool)
	// OnDrop, if set, hears of live frames that never reach Wanted: damaged ones, or those that the decoder was late for.
	OnDrop func(frames int64, late bool)
	// OnDecode, if set, hears after each packet how long the decoder took, how many frames came of it, and how many packets wait.
	OnDecode func(took time.Duration, frames, backlog int)
	Log      *slog.Logger // the default one if nil

	clock alarmClock // the system's if nil
}

// Source reads one file or camera. Its methods are for one goroutine.
type Source struct {
	options  Options
	location location.Location

	live         bool
	hasPlayed    bool
	hasBeenLive  bool
	transports   transports
	needsThreads bool
	hasWarned    bool // of intra refresh
	index        int64
	delivering   delivery
	timeline     timeline
	pacer        pacer
	repeats      repeats
	budget       *rate.Limiter // for the libraries' messages
}

// New checks the options, and opens nothing.
func New(options Options) (*Source, error) {
	where, err := location.Parse(options.Source)
	if err != nil {
		return nil, err
	}
	options.StallTimeout = cmp.Or(options.StallTimeout, defaultStallTimeout)
	options.StartTimeout = cmp.Or(options.StartTimeout, startupFactor*options.StallTimeout)
	options.Log = cmp.Or(options.Log, slog.Default())
	if options.clock == nil {
		options.clock = systemClock{}
	}
	if options.Wanted == nil {
		options.Wanted = func(int64, time.Duration) bool { return true }
	}
	if options.OnDrop == nil {
		options.OnDrop = func(int64, bool) {}
	}
	if options.OnSkip == nil {
		options.OnSkip = func(int64, bool) {}
	}
	setUpFFmpeg()
	s := &Source{options: options, location: where, transports: newTransports(options.RTSPTransport), budget: newLogBudget()}
	s.live = s.isLive(where.SeemsLive())
	return s, nil
}

func (s *Source) isLive(guess bool) bool {
	return s.location.Kind == location.RTSP || *cmp.Or(s.options.Live, &guess)
}

// Live reports whether the source is a live one. For HTTP that is a guess until it has been opened.
func (s *Source) Live() bool { return s.live }

// Run connects once and passes each frame to deliver, which must release it. With a frame comes the
// share of a file that has been played, or 0 if that is unknown.
//
// It returns nil at the end of a sound file, and otherwise why it stopped. Running a live source again
// reconnects, and its indexes carry on.
func (s *Source) Run(ctx context.Context, deliver func(frame *tensor.Frame, progress float64)) error {
	for lap := 0; ; lap++ {
		p := &playback{Source: s, deliver: deliver}
		err := s.play(ctx, p)
		if s.live {
			return cmp.Or(err, errDisconnected)
		}
		if !s.options.Loop || err != nil && (Reason(err) != damaged || p.pictures == 0) {
			return err
		}
		if err != nil && lap == 0 {
			s.options.Log.Warn("looping over what can be read", "cause", err)
		}
		s.index = 0
	}
}
