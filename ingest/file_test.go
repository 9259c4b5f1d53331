package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/internal/plantest"
	"github.com/streamd-io/streamd/internal/testmedia"
	"github.com/streamd-io/streamd/tensor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// seen is what a test keeps of a frame.
type seen struct {
	tensor.Frame
	rgb []byte
}

func look(t *testing.T, frame *tensor.Frame) seen {
	defer frame.Release()
	bound := plantest.Bind(t, "[]", frame.Format, true)
	return seen{*frame, plantest.Reference(bound, frame.Planes)}
}

func (s seen) number() int { return testmedia.Number(float64(s.rgb[0])) }

// read returns a source's frames, but no more than limit.
func read(t *testing.T, options Options, limit int) (frames []seen, err error) {
	t.Helper()
	source, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err = source.Run(ctx, func(frame *tensor.Frame, _ float64) {
		if frames = append(frames, look(t, frame)); len(frames) == limit {
			cancel()
		}
	})
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return frames, err
}

func readAll(t *testing.T, options Options) []seen {
	t.Helper()
	frames, err := read(t, options, -1)
	if err != nil {
		t.Fatal(err)
	}
	return frames
}

func numbers(frames []seen) (all []int) {
	for _, frame := range frames {
		all = append(all, frame.number())
	}
	return all
}

func span(first, last int) (all []int) {
	for n := first; n <= last; n++ {
		all = append(all, n)
	}
	return all
}

func wantNumbers(t *testing.T, frames []seen, want ...[]int) {
	t.Helper()
	if got := numbers(frames); !slices.Equal(got, slices.Concat(want...)) {
		t.Fatalf("got frames %v, want %v", got, want)
	}
}

func TestEveryFrameComesOnceWithItsTime(t *testing.T) {
	starts := map[string]time.Duration{"n.mp4": 0, "n.mkv": 0, "n.ts": 1600 * time.Millisecond, "n.h264": 0, "a b:%d #é.mp4": 0}
	for name, start := range starts {
		t.Run(name, func(t *testing.T) {
			frames := readAll(t, Options{Source: testmedia.Clip(t, name, 25, 10), Threads: 4})
			wantNumbers(t, frames, span(0, 24))
			for i, frame := range frames {
				if want := start + time.Duration(i)*100*time.Millisecond; frame.Index != int64(i) || frame.PTS != want {
					t.Fatalf("frame %d has index %d and time %s, want %s", i, frame.Index, frame.PTS, want)
				}
			}
		})
	}
}

func TestVariableRateKeepsItsTimes(t *testing.T) {
	clip := testmedia.FFmpeg(t, "vfr.mkv", "-f lavfi -i "+testmedia.Numbered(6, 10)+",setpts=N*N -fps_mode passthrough"+testmedia.H264)
	frames := readAll(t, Options{Source: clip})
	wantNumbers(t, frames, span(0, 5))
	for i, frame := range frames {
		if want := time.Duration(i*i) * 100 * time.Millisecond; frame.PTS != want {
			t.Errorf("frame %d is at %s, want %s", i, frame.PTS, want)
		}
	}
}

func TestLoopDrainsAndStartsAgain(t *testing.T) {
	wanted := func(_ int64, elapsed time.Duration) bool { return elapsed >= 900*time.Millisecond }
	frames, err := read(t, Options{Source: testmedia.Clip(t, "n.mp4", 12, 10), Loop: true, Wanted: wanted, Threads: 3}, 17)
	wantNumbers(t, frames, span(9, 11), span(0, 11), span(0, 1))
	if err != nil || frames[3].Index != 0 || frames[3].PTS != 0 {
		t.Errorf("a lap should start at index and time 0, got %d and %s (%v)", frames[3].Index, frames[3].PTS, err)
	}
}

func TestPacingHoldsFramesBackAcrossLaps(t *testing.T) {
	start := time.Now()
	frames, err := read(t, Options{Source: testmedia.Clip(t, "n.mp4", 3, 20), Loop: true, Pace: true}, 7)
	if err != nil || len(frames) != 7 {
		t.Fatal(len(frames), err)
	}
	for i, frame := range frames {
		if due := time.Duration(i) * 50 * time.Millisecond; frame.Arrival.Sub(start) < due {
			t.Errorf("frame %d came before %s", i, due)
		}
	}
}

func TestATimeLapseIsPaced(t *testing.T) {
	var p pacer
	if p.pass(15*time.Second, 1.0/15); p.due.Sub(time.Time{}) != 15*time.Second {
		t.Errorf("the second frame is due at %v", p.due)
	}
}

func TestAJumpOfTheClockIsNotSleptThrough(t *testing.T) {
	clip := testmedia.FFmpeg(t, "jump.mkv", "-f lavfi -i "+testmedia.Numbered(4, 50)+",setpts=N+trunc(N/2)*180000 -fps_mode passthrough"+testmedia.H264)
	wantNumbers(t, readAll(t, Options{Source: clip, Pace: true}), span(0, 3))
}

// compare holds a frame to the RGB that the ffmpeg program makes of the same file.
func compare(t *testing.T, path string, limit float64) {
	t.Helper()
	got := readAll(t, Options{Source: path})[0]
	want, err := os.ReadFile(testmedia.FFmpeg(t, "want.rgb", "-i "+path+" -frames:v 1 -sws_flags neighbor+accurate_rnd+full_chroma_int+bitexact -pix_fmt rgb24"))
	if err != nil || len(want) != len(got.rgb) {
		t.Fatalf("ffmpeg gives %d bytes and we %d (%v)", len(want), len(got.rgb), err)
	}
	if worst, bias := plantest.Difference(tensor.Uint8, got.rgb, want); worst > limit || math.Abs(bias) > 0.6 {
		t.Errorf("off by %g levels, on average %.2f", worst, bias)
	}
}

func TestPixelFormatsGiveTrueColours(t *testing.T) {
	const picture = "-f lavfi -i testsrc=s=64x48 -frames:v 1 "
	for _, format := range strings.Fields(`yuv420p yuv422p yuv444p yuv411p yuv440p nv12 nv21 yuyv422 uyvy422 yuva420p
		yuv420p10le yuv422p10le yuv444p12le yuv420p10be rgb24 bgr24 rgba argb bgr0 gbrp gbrp10le rgb48be rgb565le pal8 gray gray16be monob`) {
		t.Run(format, func(t *testing.T) {
			compare(t, testmedia.FFmpeg(t, "p.nut", picture+"-c:v rawvideo -pix_fmt "+format), 2)
		})
	}
	for name, arguments := range map[string]string{
		"bt709.mkv":     "-vf format=rgb24,scale=out_color_matrix=bt709 -c:v ffv1 -pix_fmt yuv420p",
		"bt2020.mkv":    "-vf format=rgb24,scale=out_color_matrix=bt2020:out_range=full -c:v ffv1 -pix_fmt yuv444p10le",
		"full.jpg":      "-pix_fmt yuvj422p",
		"bottom-up.avi": "-c:v rawvideo -pix_fmt bgr24 -flipped_raw_rgb 1",
		"picture.bmp":   "",
		"palette.gif":   "",
		"cropped.mp4":   "-pix_fmt yuv420p -bsf:v h264_metadata=crop_left=6:crop_top=2",
	} {
		t.Run(name, func(t *testing.T) { compare(t, testmedia.FFmpeg(t, name, picture+arguments), 2) })
	}
}

func TestAllEightOrientationsComeUpright(t *testing.T) {
	stored := testmedia.FFmpeg(t, "stored.mov", "-f lavfi -i testsrc=s=64x48 -frames:v 1 -c:v png")
	for _, flip := range []string{"", "-display_hflip"} {
		for angle := 0; angle < 360; angle += 90 {
			compare(t, testmedia.FFmpeg(t, "turned.mov", fmt.Sprintf("-display_rotation %d %s -i %s -c copy", angle, flip, stored)), 0)
		}
	}
}

func TestTheMainVideoIsPicked(t *testing.T) {
	clip, cover := testmedia.Clip(t, "n.mp4", 5, 10), testmedia.FFmpeg(t, "c.png", "-f lavfi -i testsrc=s=320x240 -frames:v 1")
	for _, disposition := range []string{"attached_pic", "default"} {
		both := testmedia.FFmpeg(t, "both.mp4", fmt.Sprintf("-i %s -i %s -map 0 -map 1 -c copy -disposition:0 %s -disposition:1 0", cover, clip, disposition))
		wantNumbers(t, readAll(t, Options{Source: both}), span(0, 4))
	}
}

func TestBadSourcesNameTheCause(t *testing.T) {
	folder := t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(folder, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	prose := strings.Repeat("These are notes, not a video.\n", 200)
	for source, want := range map[string]string{
		filepath.Join(folder, "missing.mp4"): "no such file",
		folder:                               "folder",
		write("empty.mp4", ""):               "empty",
		write("notes.mp4", prose):            "not a video",
		write("notes.txt", prose):            "not a video",
		write("notes.png", prose):            "no picture",
		"lavfi:nosuchfilter":                 "filter graph",
		"nosuch://127.0.0.1/a":               "cannot read nosuch://",
		"lavfi:color=s=16386x2":              "limit of 16384",
		testmedia.FFmpeg(t, "tone.wav", "-f lavfi -i sine=d=0.1"): "no video track",
	} {
		if frames, err := read(t, Options{Source: source, Loop: true}, 1); len(frames) > 0 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %d frames and %v, want %q", source, len(frames), err, want)
		}
	}
}

func TestAFileCutShortDeliversWhatItHas(t *testing.T) {
	for name, muxing := range map[string]string{"cut.mp4": " -movflags faststart", "cut.mkv": ""} {
		clip := testmedia.FFmpeg(t, name, "-f lavfi -i testsrc2=s=160x120:d=2"+testmedia.H264+muxing)
		whole, err := os.Stat(clip)
		if err != nil || os.Truncate(clip, whole.Size()/2) != nil {
			t.Fatal(err)
		}
		frames, err := read(t, Options{Source: clip}, -1)
		if len(frames) < 10 || err == nil || !strings.Contains(err.Error(), fmt.Sprintf("cut short: %d frames", len(frames))) {
			t.Errorf("%s: got %d frames and %v", name, len(frames), err)
		}
	}
}
