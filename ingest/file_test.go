package ingest

import (
	"bytes"
	"context"
	"encoding/binary"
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

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
	"github.com/streamd-io/streamd/test/testmedia"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// seen is what a test keeps of a frame.
type seen struct {
	tensor.Frame
	rgb []byte // left out of a large one, since the reference is slow
	sum uint32
}

func look(t *testing.T, frame *tensor.Frame) seen {
	defer frame.Release()
	s := seen{Frame: *frame, sum: checksum(frame)}
	if frame.Format.Width*frame.Format.Height <= 80*80 {
		s.rgb = plantest.Reference(plantest.Bind(t, "[]", frame.Format, true), frame.Planes)
	}
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s seen) number() int {
	if s.rgb == nil {
		return -2
	}
	return testmedia.Number(float64(s.rgb[0]))
}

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
	if p.pass(15*time.Second, &track{frameRate: 1.0 / 15}); p.due.Sub(time.Time{}) != 15*time.Second {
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
		write("open.mp4", "\x00\x00\x00\x14ftypisom\x00\x00\x02\x00isom\x00\x00\x00\x00mdat"+prose): "no index",
		testmedia.FFmpeg(t, "tone.wav", "-f lavfi -i sine=d=0.1"):                                   "no video track",
	} {
		if frames, err := read(t, Options{Source: source, Loop: true}, 1); len(frames) > 0 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %d frames and %v, want %q", source, len(frames), err, want)
		}
	}
}

func TestAFileCutShortDeliversWhatItHas(t *testing.T) {
	for name, muxing := range map[string]string{"cut.mp4": " -movflags faststart", "cut.mkv": "", "cut.ts": " -c:v libx265 -x265-params log-level=none", "cut.avi": " -c:v mpeg4"} {
		clip := testmedia.FFmpeg(t, name, "-f lavfi -i testsrc2=s=160x120:d=2"+testmedia.H264+muxing)
		testmedia.CutShort(t, clip, 25)
		frames, err := read(t, Options{Source: clip}, -1)
		if len(frames) < 10 || err == nil || !strings.Contains(err.Error(), fmt.Sprintf("cut short: %d frames", len(frames))) {
			t.Errorf("%s: got %d frames and %v", name, len(frames), err)
		}
	}
}

func TestAWrongHeaderOrAnEditListChangesNoFrame(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 30, 10)
	edited := readAll(t, Options{Source: testmedia.FFmpeg(t, "edited.mp4", "-ss 1.3 -i "+clip+" -c copy"), Threads: 4})
	if wantNumbers(t, edited, span(13, 29)); edited[0].Index != 0 || edited[0].PTS != 0 || edited[0].Damaged {
		t.Errorf("the first frame is %+v", edited[0].Frame)
	}

	avi := testmedia.FFmpeg(t, "n.avi", "-i "+clip+" -c:v mpeg4 -q:v 1")
	data, err := os.ReadFile(avi)
	must(t, err)
	for _, count := range []byte{7, 200} {
		data[bytes.Index(data, []byte("avih"))+24], data[bytes.Index(data, []byte("strh"))+40] = count, count
		must(t, os.WriteFile(avi, data, 0o600))
		wantNumbers(t, readAll(t, Options{Source: avi}), span(0, 29))
	}
}

func TestOddSizesAndInterlacingKeepTrueColours(t *testing.T) {
	compare(t, testmedia.FFmpeg(t, "odd.nut", "-f lavfi -i testsrc=s=63x47 -frames:v 1 -c:v rawvideo -pix_fmt yuv444p"), 2)
	compare(t, testmedia.FFmpeg(t, "odd.nut", "-f lavfi -i color=orange:s=64x48,format=rgb24,crop=63:47 -frames:v 1 -c:v rawvideo -pix_fmt yuv420p"), 2)
	compare(t, testmedia.FFmpeg(t, "fields.mp4", "-f lavfi -i testsrc=s=64x48:d=1,interlace -pix_fmt yuv420p -flags +ilme+ildct"), 2)
}

func TestALonePictureIsNeverTheVideoAndATrackCanBeNamed(t *testing.T) {
	clip, poster := testmedia.Clip(t, "n.mp4", 30, 10), testmedia.FFmpeg(t, "poster.mp4", "-f lavfi -i testsrc=s=320x240 -frames:v 1 -pix_fmt yuv420p")
	data := filepath.Join(t.TempDir(), "a.srt")
	must(t, os.WriteFile(data, []byte("1\n00:00:00,000 --> 00:00:01,000\nwords\n"), 0o600))
	for name, more := range map[string]string{"both.mkv": " -map 2", "both.ts": "", "both.nut": ""} {
		both := testmedia.FFmpeg(t, name, fmt.Sprintf("-i %s -i %s -i %s -map 0 -map 1%s -c copy -disposition:0 default -disposition:1 0", poster, clip, data, more))
		wantNumbers(t, readAll(t, Options{Source: both}), span(0, 29))
		if frames := readAll(t, Options{Source: both, Track: new(0)}); len(frames) != 1 || frames[0].Format.Width != 320 {
			t.Errorf("%s: track 0 has %d frames", name, len(frames))
		}
		view(t, Options{Source: both, Track: new(2)}).wantFailure(noVideo, "no video track 2")
	}
}

func TestThePixelsAspectIsReadFromTheContainerOrTheCodec(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 1, 10)
	for path, want := range map[string]float64{
		clip: 0,
		testmedia.FFmpeg(t, "codec.h264", "-i "+clip+" -vf setsar=2"):           2,
		testmedia.FFmpeg(t, "container.mkv", "-i "+clip+" -c copy -aspect 2:3"): 0.5,
	} {
		if got := readAll(t, Options{Source: path})[0].Format; got.PixelAspect != want || got.Width != 64 {
			t.Errorf("%s is %+v", path, got)
		}
	}
}

func TestASequenceOfPictures(t *testing.T) {
	folder := filepath.Dir(testmedia.FFmpeg(t, "shot [a] %d.png", "-f lavfi -i "+testmedia.Numbered(13, 10)+" -start_number 0"))
	named := func(name string) string { return filepath.Join(folder, name) }
	must(t, os.Remove(named("shot [a] 4.png")))
	must(t, os.WriteFile(named("._shot [a] 1.png"), []byte("a Mac's notes"), 0o600))
	must(t, os.Rename(testmedia.FFmpeg(t, "6.jpg", "-i "+testmedia.Clip(t, "n.mp4", 7, 10)+" -ss 0.6 -q:v 1"), named("shot [a] 6.png")))
	for _, pattern := range []string{"shot [a] %d.png", "*.png"} {
		frames := readAll(t, Options{Source: named(pattern), FFmpeg: map[string]string{"framerate": "2"}, Threads: 4})
		if wantNumbers(t, frames, span(0, 3), span(5, 12)); frames[11].Index != 11 || frames[11].PTS != 5500*time.Millisecond {
			t.Errorf("the last frame is %+v", frames[11].Frame)
		}
	}
	for _, size := range []int64{60, 0} {
		must(t, os.Truncate(named("shot [a] 2.png"), size))
		frames, err := read(t, Options{Source: named("*.png")}, -1)
		if wantNumbers(t, frames, span(0, 1), []int{3}, span(5, 12)); frames[2].Index != 3 || frames[2].Damaged || !strings.Contains(fmt.Sprint(err), "shot [a] 2.png") {
			t.Errorf("got %+v and %v", frames[2].Frame, err)
		}
	}
	view(t, Options{Source: filepath.Dir(testmedia.Clip(t, "n.ts", 3, 10)) + "/*.ts"}).wantFailure(unsupported, "a pattern is for pictures")
	view(t, Options{Source: named("*.jpg")}).wantFailure(notFound, "fits the pattern")
}

func TestFFmpegOptionsPassThroughOrAreRefused(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 25, 10)
	wantNumbers(t, readAll(t, Options{Source: clip, FFmpeg: map[string]string{"skip_frame": "nokey", "probesize": "100000"}}), []int{0, 10, 20})
	raw := testmedia.FFmpeg(t, "raw.bin", "-i "+clip+" -f rawvideo")
	wantNumbers(t, readAll(t, Options{Source: raw, FFmpeg: map[string]string{"f": "rawvideo", "video_size": "64x48"}}), span(0, 24))
	view(t, Options{Source: clip, FFmpeg: map[string]string{"rtsp_transport": "tcp"}}).wantFailure(badOption, `"rtsp_transport"`)
	view(t, Options{Source: clip, FFmpeg: map[string]string{"f": "nosuch"}}).wantFailure(badOption, "format")
	view(t, Options{Source: clip, FFmpeg: map[string]string{"skip_frame": "sometimes"}}).wantFailure(badOption, "skip_frame")
	view(t, Options{Source: clip, FFmpeg: map[string]string{"probesize": "plenty"}}).wantFailure(badOption, "probesize")
	for _, name := range []string{"f", "probesize", "headers", "rtsp_transport", "input_format", "skip_frame", "ca_file", "fifo_size"} {
		if !slices.Contains(FFmpegOptions(), name) {
			t.Errorf("%s is not known", name)
		}
	}
}

// Each file is small, and claims to be more than its decoder may allocate.
func TestAFrameOverTheLimitIsRefusedBeforeItIsAllocated(t *testing.T) {
	jpeg, err := os.ReadFile(testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i color=s=64x48 -frames:v 1"))
	must(t, err)
	for _, side := range []uint16{16000, 60000} {
		size := jpeg[bytes.Index(jpeg, []byte{0xff, 0xc0})+5:]
		binary.BigEndian.PutUint16(size, side)
		binary.BigEndian.PutUint16(size[2:], side)
		for _, content := range [][]byte{slices.Insert(slices.Clone(jpeg), len(jpeg)-2, make([]byte, 1<<20)...), fmt.Appendf(nil, "YUV4MPEG2 W%d H%[1]d F1:1\nFRAME\n", side), fmt.Appendf(nil, "P5\n%d %[1]d\n255\n%64s", side, "")} {
			path := filepath.Join(t.TempDir(), "huge")
			must(t, os.WriteFile(path, content, 0o600))
			view(t, Options{Source: path}).wantFailure(overLimit, fmt.Sprintf("x%d is over the limit", side))
		}
	}
}
