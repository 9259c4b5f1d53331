package demux_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// numbered writes 30 frames.
func numbered(t *testing.T, name, muxing string) string {
	return testmedia.FFmpeg(t, name, "-f lavfi -i "+testmedia.Numbered(30, 10)+testmedia.H264+muxing)
}

func TestTheMainVideoIsPicked(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 5, 10)
	cover := testmedia.FFmpeg(t, "c.png", "-f lavfi -i testsrc=s=320x240 -frames:v 1")
	for _, disposition := range []string{"attached_pic", "default"} {
		const muxing = "-i %s -i %s -map 0 -map 1 -c copy -disposition:0 %s -disposition:1 0"
		both := testmedia.FFmpeg(t, "both.mp4", fmt.Sprintf(muxing, cover, clip, disposition))
		WantNumbers(t, ReadAll(t, Options{Source: both}), Span(0, 4))
	}
}

func TestAFileCutShortDeliversWhatItHas(t *testing.T) {
	for name, muxing := range map[string]string{
		"cut.mp4": " -movflags faststart",
		"cut.mkv": "",
		"cut.ts":  " -c:v libx265 -x265-params log-level=none",
		"cut.avi": " -c:v mpeg4",
	} {
		clip := testmedia.FFmpeg(t, name, "-f lavfi -i testsrc2=s=160x120:d=2"+testmedia.H264+muxing)
		testmedia.CutShort(t, clip, 25)
		frames, err := Read(t, Options{Source: clip}, -1)
		if len(frames) < 10 || !strings.Contains(fmt.Sprint(err), fmt.Sprintf("cut short: %d frames", len(frames))) {
			t.Errorf("%s: got %d frames and %v", name, len(frames), err)
		}
	}
}

func TestAWrongHeaderOrAnEditListChangesNoFrame(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 30, 10)
	edited := ReadAll(t, Options{Source: testmedia.FFmpeg(t, "edited.mp4", "-ss 1.3 -i "+clip+" -c copy"), Threads: 4})
	WantNumbers(t, edited, Span(13, 29))
	if edited[0].Index != 0 || edited[0].PTS != 0 || edited[0].Damaged {
		t.Errorf("the first frame is %+v", edited[0].Frame)
	}

	avi := testmedia.FFmpeg(t, "n.avi", "-i "+clip+" -c:v mpeg4 -q:v 1")
	data, err := os.ReadFile(avi)
	Must(t, err)
	for _, count := range []byte{7, 200} {
		data[bytes.Index(data, []byte("avih"))+24], data[bytes.Index(data, []byte("strh"))+40] = count, count
		Must(t, os.WriteFile(avi, data, 0o600))
		WantNumbers(t, ReadAll(t, Options{Source: avi}), Span(0, 29))
	}
}

func TestALonePictureIsNeverTheVideoAndATrackCanBeNamed(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 30, 10)
	poster := testmedia.FFmpeg(t, "poster.mp4", "-f lavfi -i testsrc=s=320x240 -frames:v 1 -pix_fmt yuv420p")
	data := filepath.Join(t.TempDir(), "a.srt")
	Must(t, os.WriteFile(data, []byte("1\n00:00:00,000 --> 00:00:01,000\nwords\n"), 0o600))
	for name, more := range map[string]string{"both.mkv": " -map 2", "both.ts": "", "both.nut": ""} {
		const muxing = "-i %s -i %s -i %s -map 0 -map 1%s -c copy -disposition:0 default -disposition:1 0"
		both := testmedia.FFmpeg(t, name, fmt.Sprintf(muxing, poster, clip, data, more))
		WantNumbers(t, ReadAll(t, Options{Source: both}), Span(0, 29))
		if frames := ReadAll(t, Options{Source: both, Track: new(0)}); len(frames) != 1 || frames[0].Format.Width != 320 {
			t.Errorf("%s: track 0 has %d frames", name, len(frames))
		}
		View(t, Options{Source: both, Track: new(2)}).WantFailure(failure.NoVideo, "no video track 2")
	}
}

func TestASequenceOfPictures(t *testing.T) {
	shots := testmedia.FFmpeg(t, "shot [a] %d.png", "-f lavfi -i "+testmedia.Numbered(13, 10)+" -start_number 0")
	folder := filepath.Dir(shots)
	named := func(name string) string { return filepath.Join(folder, name) }
	Must(t, os.Remove(named("shot [a] 4.png")))
	Must(t, os.WriteFile(named("._shot [a] 1.png"), []byte("a Mac's notes"), 0o600))
	jpeg := testmedia.FFmpeg(t, "6.jpg", "-i "+testmedia.Clip(t, "n.mp4", 7, 10)+" -ss 0.6 -q:v 1")
	Must(t, os.Rename(jpeg, named("shot [a] 6.png")))
	for _, pattern := range []string{"shot [a] %d.png", "*.png"} {
		frames := ReadAll(t, Options{Source: named(pattern), FFmpeg: map[string]string{"framerate": "2"}, Threads: 4})
		WantNumbers(t, frames, Span(0, 3), Span(5, 12))
		if frames[11].Index != 11 || frames[11].PTS != 5500*time.Millisecond {
			t.Errorf("the last frame is %+v", frames[11].Frame)
		}
	}
	for _, size := range []int64{60, 0} {
		Must(t, os.Truncate(named("shot [a] 2.png"), size))
		frames, err := Read(t, Options{Source: named("*.png")}, -1)
		WantNumbers(t, frames, Span(0, 1), []int{3}, Span(5, 12))
		if frames[2].Index != 3 || frames[2].Damaged || !strings.Contains(fmt.Sprint(err), "shot [a] 2.png") {
			t.Errorf("got %+v and %v", frames[2].Frame, err)
		}
	}
	videos := filepath.Dir(testmedia.Clip(t, "n.ts", 3, 10)) + "/*.ts"
	View(t, Options{Source: videos}).WantFailure(failure.Unsupported, "a pattern is for pictures")
	View(t, Options{Source: named("*.jpg")}).WantFailure(failure.NotFound, "fits the pattern")
}

func TestFramesThatADemuxerPassesOverAreDamage(t *testing.T) {
	path := numbered(t, "n.mkv", " -cluster_time_limit 500")
	data, err := os.ReadFile(path)
	Must(t, err)
	cluster := bytes.LastIndex(data, []byte{0x1f, 0x43, 0xb6, 0x75})
	clear(data[cluster:][:8])
	Must(t, os.WriteFile(path, data, 0o600))
	if frames, err := Read(t, Options{Source: path}, -1); ingest.Reason(err) != failure.Damaged || len(frames) == 30 {
		t.Errorf("%d frames, and %v", len(frames), err)
	}
}

func TestRecordingsThatCatHasJoinedAreSound(t *testing.T) {
	for _, path := range []string{testmedia.Clip(t, "n.ts", 25, 10), testmedia.Footage{Codec: "hevc"}.Film(t).Path} {
		once := Numbers(ReadAll(t, Options{Source: path}))
		data, err := os.ReadFile(path)
		Must(t, err)
		Must(t, os.WriteFile(path, bytes.Repeat(data, 3), 0o600))
		frames := ReadAll(t, Options{Source: path, Threads: 2})
		WantNumbers(t, frames, once, once, once)
		if slices.ContainsFunc(frames, func(f Seen) bool { return f.Damaged }) {
			t.Errorf("%s has marked frames", path)
		}
	}
}
