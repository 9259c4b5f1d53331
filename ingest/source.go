// Package ingest turns a path or URL into decoded frames with true times, colour tags and orientation.
// It is not for other programs.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/clock"
	"github.com/streamd-io/streamd/ingest/decode"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/tensor"
)

const (
	defaultStallTimeout = 10 * time.Second
	startupFactor       = 3
)

var (
	// ErrUnauthorized is the cause when a server refuses the username and password.
	ErrUnauthorized = failure.ErrUnauthorized
	// ErrStalled is the cause when a remote source stops sending video, or never starts.
	ErrStalled = failure.New(failure.Stalled, "no video")
	// ErrNVDEC is the cause when decoding on the GPU fails. Running the source again may cure it.
	ErrNVDEC = decode.ErrNVDEC
)

// Reason returns one word for why a source failed, such as "unreachable" or "unauthorized". It is "other" for the rest.
func Reason(err error) string { return failure.Reason(err) }

// FFmpegOptions returns, sorted, the names that Options.FFmpeg may have. Only an open source shows which it uses.
func FFmpegOptions() []string { return av.OptionNames() }

// FFmpegVersion returns the version and the licence of the FFmpeg in use.
func FFmpegVersion() (version, license string) { return av.Version() }

// NVDEC asks for frames that are decoded on a GPU and stay there.
type NVDEC = decode.NVDEC

// Options says what to read and how.
type Options struct {
	Source             string // a path, a pattern for pictures, a URL, or lavfi: and an FFmpeg filter graph
	Username, Password string
	PasswordFile       string // read for each connection, in place of Password
	RTSPTransport      string // tcp or udp; anything else tries both
	// RTSPClient is ClientOwn or ClientFFmpeg. With anything else, FFmpeg's is used where ours gets no clean picture.
	RTSPClient string
	// OnClient, if set, hears why FFmpeg's RTSP client plays in place of ours, and nil once ours does again.
	// It is called from another goroutine, while Run is under way.
	OnClient      func(because error)
	SkipTLSVerify bool
	// Rate is the highest that an output has set, or 0. It is how often a camera's snapshot is asked for.
	Rate float64
	// FFmpeg has options for its protocols, demuxer and decoder, and "f" for a format.
	FFmpeg map[string]string
	// Bytes, if set, are read in place of the file that Source names, of which only the extension counts.
	Bytes demux.Bytes
	// Track, if set, picks a video track by its number from 0, in place of the main one.
	Track   *int
	Picture av.PictureOptions

	StallTimeout time.Duration // for silence; 10 s if zero
	StartTimeout time.Duration // for a clean picture; three times StallTimeout if zero

	// Live, if set, says whether a source other than RTSP is a camera, in place of a guess.
	Live *bool
	Pace bool // play a file at its own speed
	Loop bool
	// Played is the time played at the first frame, for a loop that carries on at a later lap.
	Played time.Duration
	// From, if set, is a keyframe of that lap to begin at. If it is not found, the file plays from its start.
	// It needs OnKeyframe.
	From *Keyframe
	// OnKeyframe, if set, hears of some of the frames that could be From, before Wanted does.
	OnKeyframe func(Keyframe)
	// Unpaced, if set, reports whether the frame that Wanted has just taken is to come without waiting for its time.
	Unpaced func() bool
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
	// Due, if set, lets frames go undecoded. It reports whether Wanted could take a frame at the time elapsed, if it
	// has been asked about one at the time before. It must have no effects, since it is asked early and repeatedly.
	Due func(before, elapsed time.Duration) bool
	// KeyframesOnly decodes no other frames. They still count towards indexes and the time played.
	KeyframesOnly bool
	// Sleep, if set, saves decoding a still scene. It has no effect with KeyframesOnly.
	Sleep Sleep
	// OnSkip, if set, hears in place of Wanted of a frame that is not decoded: one between keyframes, or one not due.
	OnSkip func(index int64, between bool)
	// OnDrop, if set, hears of the live frames that reach neither: those that the decoder was late for, and else those
	// that are damaged or were still in the decoder when the source was stopped.
	OnDrop func(frames int64, late bool)
	// OnDecode, if set, hears after each packet how long decoding took, how many frames came, and how many packets wait.
	OnDecode func(took time.Duration, frames, backlog int)
	// Pulse, if set, is kept up to date.
	Pulse *Pulse
	Log   *slog.Logger // the default one if nil
	Clock AlarmClock   // the system's if nil
}

// Source reads one file or camera. Its methods are for one goroutine.
type Source struct {
	options Options
	input   demux.Options // without the login

	// These are of an RTSP camera.
	router        *router
	route         *route // of its connection
	tally         *tally
	hasFallenBack bool // as OnClient last heard

	live         bool
	hasPlayed    bool
	hasBeenLive  bool
	needsThreads bool
	hasWarned    bool // of intra refresh
	hasFaults    bool
	lap          int
	lapLength    time.Duration
	index        int64
	clock        clock.Clock
	pacer        clock.Pacer
	repeats      demux.RepeatFilter
	delivering   av.Frame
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
	options.Clock = cmp.Or[AlarmClock](options.Clock, systemClock{})
	if options.Wanted == nil {
		options.Wanted = func(int64, time.Duration) bool { return true }
	}
	if options.Unpaced == nil {
		options.Unpaced = func() bool { return false }
	}
	if options.OnDrop == nil {
		options.OnDrop = func(int64, bool) {}
	}
	if options.OnSkip == nil {
		options.OnSkip = func(int64, bool) {}
	}
	if options.OnClient == nil {
		options.OnClient = func(error) {}
	}
	input := demux.Options{
		Location: where, Log: av.NewLogCapture(options.Log), Live: options.Live, Track: options.Track,
		FFmpeg: options.FFmpeg, RTSPTransport: options.RTSPTransport, SkipTLSVerify: options.SkipTLSVerify,
		Lossless: options.Lossless, Picture: options.Picture, Rate: options.Rate, Loop: options.Loop,
	}
	input.Local.Bytes = options.Bytes
	if !options.Loop {
		input.Local.Follower = demux.NewFollower(options.StallTimeout)
	}
	s := &Source{options: options, input: input, live: input.IsLive(where.SeemsLive())}
	if where.Kind == location.RTSP {
		s.router = newRouter(&options)
	}
	s.clock.Elapsed = options.Played
	return s, nil
}

// Live reports whether the source is a live one. For HTTP that is a guess until it has been opened.
func (s *Source) Live() bool { return s.live }

// HasFaults reports whether decoding has met damage in a file, up to the last frame that was delivered.
func (s *Source) HasFaults() bool { return s.hasFaults }

// Lap returns the length of a file that loops, once its second lap has begun, and 0 until then.
func (s *Source) Lap() time.Duration { return s.lapLength }

// Run connects once and passes each frame to deliver, which must release it. With a frame comes the
// share of a file that has been played, or 0 if that is unknown.
//
// It returns nil at the end of a sound file, and otherwise why it stopped. Running a live source again
// reconnects, and its indexes carry on.
func (s *Source) Run(ctx context.Context, deliver func(frame *tensor.Frame, progress float64)) error {
	once := func(ctx context.Context) error { return (&playback{source: s, deliver: deliver}).run(ctx) }
	for ; ; s.lap++ {
		err := s.play(ctx, once)
		s.options.From = nil
		if errors.Is(err, errKeyframeMissed) {
			err = once(ctx)
		}
		if s.live {
			return cmp.Or(err, failure.ErrDisconnected)
		}
		if !s.options.Loop || err != nil && (Reason(err) != failure.Damaged || s.clock.Frames == 0) {
			return err
		}
		if err != nil && s.lap == 0 {
			s.options.Log.Warn("looping over what can be read", "cause", err)
		}
		s.index = 0
	}
}

// Download copies rows from the GPU, so many bytes of each, until to is full. They must lie in the frame
// that is being delivered, and the call must come from the function that it is delivered to.
func (s *Source) Download(to []byte, from tensor.Plane, rowBytes int) error {
	if !s.delivering.OnGPU() {
		return errors.New("no frame on a GPU is being delivered")
	}
	logged, err := s.input.Log.During(func() error { return s.delivering.Download(to, from, rowBytes) })
	if err != nil || logged.FirstError != "" { // FFmpeg only logs a copy that fails
		return fmt.Errorf("%w: downloading rows of a frame: %s", ErrNVDEC, cmp.Or(logged.FirstError, fmt.Sprint(err)))
	}
	return nil
}
