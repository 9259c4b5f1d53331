// Package probe presents what a source turned out to be, to people and to scripts. It is not for other programs.
package probe

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/tensor"
)

// Result is the JSON of a probe. A source that failed after its first picture has both a video and a cause.
type Result struct {
	Source string `json:"source"`
	OK     bool   `json:"ok"`
	Reason string `json:"reason,omitempty"`
	Cause  string `json:"cause,omitempty"`
	*Video
}

// Video has null for what is unknown.
type Video struct {
	Carrier         string   `json:"carrier"`
	Fallback        string   `json:"fallback,omitempty"`
	Live            bool     `json:"live"`
	Duration        *float64 `json:"duration_s"`
	Track           int      `json:"track"`
	Tracks          int      `json:"tracks"`
	Codec           string   `json:"codec"`
	Profile         string   `json:"profile,omitempty"`
	Width           int      `json:"width"` // of the upright frame
	Height          int      `json:"height"`
	PixelAspect     float64  `json:"pixel_aspect"`
	Interlaced      bool     `json:"interlaced"`
	FPS             *float64 `json:"fps"`
	PixelFormat     string   `json:"pixel_format"`
	Matrix          string   `json:"matrix"`
	Range           string   `json:"range"`
	Primaries       string   `json:"primaries"`
	Transfer        string   `json:"transfer"`
	Rotation        int      `json:"rotation"` // clockwise, after any mirroring
	Mirrored        bool     `json:"mirrored"` // left to right
	KeyframeFrames  *float64 `json:"keyframe_interval_frames"`
	KeyframeSeconds *float64 `json:"keyframe_interval_s"`
	ClockOffset     *float64 `json:"clock_offset_s"`
	Damaged         int      `json:"damaged_frames,omitempty"`
	Suggested       []string `json:"suggested_keys"` // to be set to true

	frames  int
	isYUV   bool
	picture av.PictureOptions
}

func rounded(value float64) *float64 { return new(math.Round(value*1000) / 1000) }

func known(value float64) *float64 {
	if value == 0 {
		return nil
	}
	return rounded(value)
}

// Describe takes what ingest.Probe returned.
func Describe(source location.Location, r ingest.Report, failure error) Result {
	result := Result{Source: source.String(), OK: failure == nil}
	if failure != nil {
		result.Reason, result.Cause = ingest.Reason(failure), secret.Hide(failure.Error())
	}
	if r.Frames == 0 {
		return result
	}
	v := &Video{
		Carrier: r.Carrier, Live: r.Live, Duration: known(r.Duration.Seconds()), Track: r.Track, Tracks: r.Tracks,
		Codec: r.Codec, Profile: r.Profile, Interlaced: r.Interlaced,
		PixelAspect: *rounded(cmp.Or(r.Format.PixelAspect, 1)), FPS: known(r.FrameRate),
		PixelFormat: r.Pixels, Matrix: r.Matrix, Range: "limited", Primaries: r.Primaries, Transfer: r.Transfer,
		KeyframeFrames: known(float64(r.KeyframeFrames)), KeyframeSeconds: known(r.KeyframeInterval.Seconds()),
		frames: r.Frames, isYUV: r.Format.Model == tensor.YUV, picture: r.Picture,
	}
	v.Suggested, v.Damaged = v.suggestKeys(), r.Damaged
	if r.Fallback != nil {
		v.Fallback = secret.Hide(r.Fallback.Error())
	}
	v.Width, v.Height = r.Format.Upright()
	v.Rotation, v.Mirrored = turnOf(r.Format.Orientation)
	if r.Format.FullRange || r.Format.Model == tensor.RGB {
		v.Range = "full"
	}
	if r.ClockOffset != nil {
		v.ClockOffset = rounded(r.ClockOffset.Seconds())
	}
	result.Video = v
	return result
}

func turnOf(o tensor.Orientation) (clockwise int, mirrored bool) {
	if o.Transpose { // a quarter turn clockwise is a flip of the rows and a transposition
		clockwise = 270
		if o.FlipY {
			clockwise = 90
		}
		return clockwise, o.FlipX == o.FlipY
	}
	if o.FlipY {
		clockwise = 180
	}
	return clockwise, o.FlipX != o.FlipY
}

// String returns a line for each fact, and nothing for no video.
func (v *Video) String() string {
	if v == nil {
		return ""
	}
	var text strings.Builder
	line := func(name, format string, args ...any) {
		fmt.Fprintf(&text, "%-12s %s\n", name, fmt.Sprintf(format, args...))
	}
	when := func(holds bool, format string, args ...any) string {
		if !holds {
			return ""
		}
		return fmt.Sprintf(format, args...)
	}
	if v.Duration != nil {
		line("source", "%s, %s long", v.Carrier, time.Duration(*v.Duration*float64(time.Second)).Round(time.Millisecond))
	} else {
		line("source", "%s%s", v.Carrier, when(v.Live, ", live"))
	}
	if v.Fallback != "" {
		line("client", "FFmpeg's, which delays each frame until the next, because %s", v.Fallback)
	}
	if v.Tracks > 1 {
		line("track", "%d, of 0 to %d", v.Track, v.Tracks-1)
	}
	line("codec", "%s%s", v.Codec, when(v.Profile != "", " (%s)", v.Profile))
	line("size", "%dx%d%s%s", v.Width, v.Height, v.interlacing(),
		when(v.PixelAspect != 1, ", with pixels %g times as wide as high; see pixel_aspect", v.PixelAspect))
	if v.FPS != nil {
		line("rate", "%.4g frames/s", *v.FPS)
	} else {
		line("rate", "unknown")
	}
	line("colour", "%s, %s range%s%s%s", v.PixelFormat, v.Range,
		when(v.isYUV && v.Matrix != "unknown", ", %s", v.Matrix),
		when(v.isYUV && v.Matrix == "unknown", ", untagged and so read as bt601"),
		v.dynamicRange())
	line("orientation", "%s%s%s", when(v.Rotation == 0 && !v.Mirrored, "upright as stored"),
		when(v.Mirrored, "mirrored%s", when(v.Rotation != 0, ", then ")),
		when(v.Rotation != 0, "turned %d° clockwise", v.Rotation))
	switch {
	case v.KeyframeFrames == nil:
		line("keyframes", "no second one in %d frames", v.frames)
	case *v.KeyframeFrames == 1:
		line("keyframes", "every frame")
	default:
		line("keyframes", "every %g frames (%.3g s)", *v.KeyframeFrames, *cmp.Or(v.KeyframeSeconds, new(0.0)))
	}
	if v.Damaged > 0 {
		line("damaged", "%d of %d frames", v.Damaged, v.Damaged+v.frames)
	}
	if v.ClockOffset != nil {
		line("clock", "%+.3f s from ours", *v.ClockOffset)
	}
	return text.String()
}
