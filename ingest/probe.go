package ingest

/*
#include <libavcodec/avcodec.h>
#include <libavutil/pixdesc.h>
*/
import "C"

import (
	"context"
	"errors"
	"time"

	"github.com/streamd-io/streamd/tensor"
)

// Report describes a source's video.
type Report struct {
	Carrier        string // the container or the protocol
	Live           bool
	Duration       time.Duration // 0 if unknown
	Track, Tracks  int
	Codec, Profile string
	Format         tensor.Format // with its size, orientation and range
	// These are FFmpeg's names for the tags, and "unknown" for one that is not set.
	Pixels, Matrix, Primaries, Transfer string
	Interlaced                          bool

	Frames           int           // that were looked at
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
	options.Wanted, options.Lossless = func(int64, time.Duration) bool { return false }, true
	options.Due, options.KeyframesOnly = nil, false
	s, err := New(options)
	if err != nil {
		return Report{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var r Report
	var keyIndex int64 = -1
	var keyTime, span time.Duration
	var timer *time.Timer
	p, firstIndex := &playback{Source: s}, int64(0)
	p.inspect = func(f *C.AVFrame, elapsed time.Duration) {
		if r.Frames++; r.Frames == 1 {
			r.describe(p, f)
			firstIndex, timer = p.index, time.AfterFunc(patience, func() { stop(errProbed) })
		}
		if n := p.noteOf(f); n.cameraTime != 0 {
			r.ClockOffset = new(time.Duration(n.cameraTime - n.arrival))
		}
		if f.flags&C.AV_FRAME_FLAG_KEY != 0 {
			if keyIndex >= 0 {
				r.KeyframeFrames, r.KeyframeInterval = int(p.index-keyIndex), elapsed-keyTime
			}
			keyIndex, keyTime = p.index, elapsed
		}
		if span = elapsed; span > 0 && (p.live || p.track.frameRate == 0) {
			r.FrameRate = float64(p.index-firstIndex) / span.Seconds()
		}
		if r.KeyframeFrames > 0 && r.Frames >= probeFrames && span >= probeSpan {
			stop(errProbed)
		}
	}
	err = s.play(ctx, p)
	if timer != nil {
		timer.Stop()
	}
	switch {
	case r.Frames == 0 && err == nil:
		return r, errDisconnected
	case errors.Is(err, errProbed):
		return r, nil
	default:
		return r, err
	}
}

func (r *Report) describe(p *playback, f *C.AVFrame) {
	t, pixels := &p.track, C.enum_AVPixelFormat(f.format)
	r.Carrier, r.Live, r.Track, r.Tracks = t.carrier, t.live, t.number, t.of
	if !t.live {
		r.Duration, r.FrameRate = t.duration, t.frameRate
	}
	r.Codec, r.Profile = codecName(t.codec.codec_id), C.GoString(C.avcodec_profile_name(t.codec.codec_id, p.decoder.profile))
	r.Format, _ = describe(f, pixels)
	r.Pixels, r.Matrix = pixelsName(pixels), C.GoString(C.av_color_space_name(f.colorspace))
	r.Primaries, r.Transfer = C.GoString(C.av_color_primaries_name(f.color_primaries)), C.GoString(C.av_color_transfer_name(f.color_trc))
	r.Interlaced = f.flags&C.AV_FRAME_FLAG_INTERLACED != 0
}
