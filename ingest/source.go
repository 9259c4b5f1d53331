// Package ingest turns a path or URL into decoded frames with true times, colour tags and orientation.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/tensor"
)

// ErrUnauthorized is the cause when a server refuses the username and password.
var ErrUnauthorized = errors.New("the server refused the username or password")

// ErrStalled is the cause when a remote source stops sending video.
var ErrStalled = errors.New("no video")

const (
	defaultStallTimeout = 10 * time.Second
	// A camera may take this much longer to connect and reach its first keyframe.
	startupFactor = 3
)

// Options says what to read and how.
type Options struct {
	Source             string // a path, a URL, or lavfi: and an FFmpeg filter graph
	Username, Password string
	RTSPTransport      string // tcp or udp; anything else tries both
	SkipTLSVerify      bool
	StallTimeout       time.Duration // 10 s if zero

	// Live, if set, says whether a source other than RTSP is a camera, in place of a guess.
	Live *bool
	Pace bool // play a file at its own speed
	Loop bool
	// Lossless makes an RTSP source wait for the decoder, where it would drop to stay current.
	Lossless bool
	// Threads is how many cores software decoding may use; one if zero.
	Threads int
	// NVDEC, if set, decodes on a GPU.
	NVDEC *NVDEC
	// Wanted, if set, decides on each frame before any pixel of it is touched. It is given the frame's index
	// and the time played, which never steps back: not at a loop, a reconnection or a jump of the clock.
	Wanted func(index int64, elapsed time.Duration) bool
	// OnDamage, if set, hears of live frames that are not delivered because they are damaged.
	OnDamage func(frames int64)
}

func (o *Options) isLive(guess bool) bool { return *cmp.Or(o.Live, &guess) }

// Source reads one file or camera. Its methods are for one goroutine.
type Source struct {
	options  Options
	location location.Location
	live     bool
	index    int64
	timeline timeline
	pacer    pacer
}

// New checks the options, and opens nothing.
func New(options Options) (*Source, error) {
	where, err := location.Parse(options.Source)
	if err != nil {
		return nil, err
	}
	if where.URL != nil && options.Username+options.Password != "" {
		password, _ := where.URL.User.Password()
		where.URL.User = url.UserPassword(cmp.Or(options.Username, where.URL.User.Username()), cmp.Or(options.Password, password))
	}
	options.StallTimeout = cmp.Or(options.StallTimeout, defaultStallTimeout)
	if options.Wanted == nil {
		options.Wanted = func(int64, time.Duration) bool { return true }
	}
	if options.OnDamage == nil {
		options.OnDamage = func(int64) {}
	}
	setUpFFmpeg()
	return &Source{options: options, location: where, live: where.Kind == location.RTSP || options.isLive(where.SeemsLive())}, nil
}

// Live reports whether the source is a live one. For HTTP that is a guess until it has been opened.
func (s *Source) Live() bool { return s.live }

// Run connects once and passes each frame to deliver, which must release it. With a frame comes the
// share of a file that has been played, or 0 if that is unknown.
//
// It returns nil at the end of a sound file, and otherwise why it stopped. Running a live source again
// reconnects, and its indexes carry on.
func (s *Source) Run(ctx context.Context, deliver func(frame *tensor.Frame, progress float64)) error {
	for {
		err := s.play(ctx, deliver)
		if s.location.Kind == location.Network && errors.Is(err, errUnknownProtocol) {
			s.live = false // no retry can help
			return fmt.Errorf("this FFmpeg cannot read %s:// sources", s.location.URL.Scheme)
		}
		if s.live {
			return cmp.Or(err, errors.New("the source ended the stream"))
		}
		var damage *damageError
		if !s.options.Loop || err != nil && !errors.As(err, &damage) {
			return err
		}
		s.index = 0
	}
}
