package ingest

import (
	"context"
	"errors"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/tensor"
)

// Report describes a source's video.
type Report struct {
	Carrier        string // the container or the protocol
	Fallback       error  // why FFmpeg's RTSP client was used in place of ours
	Live           bool
	Duration       time.Duration // 0 if unknown
	Track, Tracks  int
	Codec, Profile string
	Format         tensor.Format // with its size, orientation and range
	// These are FFmpeg's names for the tags, and "unknown" for one that is not set.
	Pixels, Matrix, Primaries, Transfer string
	Interlaced                          bool
	Picture                             av.PictureOptions // that it was probed with

	Frames           int           // that were looked at
	Damaged          int           // of an RTSP camera, that were dropped meanwhile
	FrameRate        float64       // 0 if unknown
	KeyframeFrames   int           // from one keyframe to the next; 0 if there was no second one
	KeyframeInterval time.Duration // the same in time
	// ClockOffset is how far the camera's clock is ahead of ours, if it sends one.
	ClockOffset *time.Duration
}

// A rate is measured over at least this many frames and this much of the source's time.
const (
	probeFrames = 5
	probeSpan   = 2 * time.Second
)

var errProbed = errors.New("enough has been seen")

// Probe watches a source up to its second keyframe, but for no longer than patience after its first picture.
func Probe(ctx context.Context, options Options, patience time.Duration) (Report, error) {
	options.Lossless = true
	options.Due, options.KeyframesOnly = nil, false
	s, err := New(options)
	if err != nil {
		return Report{}, err
	}
	s.input.Local.Patience = min(s.options.StallTimeout, s.options.StartTimeout)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var r Report
	err = s.play(ctx, func(ctx context.Context) error {
		return r.watch(ctx, s, patience, func() { stop(errProbed) })
	})
	switch {
	case r.Frames == 0 && err == nil:
		return r, failure.ErrDisconnected
	case errors.Is(err, errProbed):
		return r, nil
	default:
		return r, err
	}
}

// watch makes one playback, and calls stop once it has seen enough. Its first picture replaces an earlier report.
func (r *Report) watch(ctx context.Context, s *Source, patience time.Duration, stop func()) error {
	var firstIndex, keyIndex int64 // which count from 1
	var firstTime, keyTime time.Duration
	var timer *time.Timer
	p := &playback{source: s}
	p.inspect = func(f av.Frame, tag av.Tag) {
		if timer == nil {
			*r = Report{}
			r.describe(p, f)
			firstIndex, firstTime = s.index, s.clock.Elapsed
			timer = time.AfterFunc(patience, stop)
		}
		elapsed := s.clock.Elapsed - firstTime
		r.Frames++
		r.Interlaced = r.Interlaced || f.IsInterlaced() // a broadcast has both kinds
		if tag.CameraTime != 0 {
			r.ClockOffset = new(time.Duration(tag.CameraTime - tag.Arrival))
		}
		if f.IsKey() {
			if keyIndex > 0 {
				r.KeyframeFrames, r.KeyframeInterval = int(s.index-keyIndex), elapsed-keyTime
			}
			keyIndex, keyTime = s.index, elapsed
		}
		if elapsed > 0 && (r.Live || p.track.FrameRate == 0) {
			r.FrameRate = float64(s.index-firstIndex) / elapsed.Seconds()
		}
		if s.tally != nil {
			r.Damaged = int(s.tally.score().damaged)
		}
		isUnsettled := r.Damaged > r.Frames // another RTSP client may yet take over
		if r.KeyframeFrames > 0 && r.Frames >= probeFrames && elapsed >= probeSpan && !isUnsettled {
			stop()
		}
	}
	err := p.run(ctx)
	if timer != nil {
		timer.Stop()
	}
	return err
}

func (r *Report) describe(p *playback, f av.Frame) {
	t := p.track
	r.Carrier, r.Live = t.Carrier, t.Live
	if router := p.source.router; router != nil {
		r.Fallback = router.fallback()
	}
	r.Track, r.Tracks = t.Number, t.Of
	if !t.Live {
		r.Duration, r.FrameRate = t.Duration, t.FrameRate
	}
	r.Codec, r.Profile = t.Codec, p.decoder.Codec().Profile()
	r.Format, r.Picture = f.Format(), p.source.options.Picture
	r.Pixels, r.Matrix, r.Primaries, r.Transfer = f.Colour()
}
