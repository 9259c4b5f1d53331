package ingest_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryFrameComesOnceWithItsTime(t *testing.T) {
	starts := map[string]time.Duration{
		"n.mp4": 0, "n.mkv": 0, "n.ts": 1600 * time.Millisecond, "n.h264": 0, "a b:%d #é.mp4": 0,
	}
	for name, start := range starts {
		t.Run(name, func(t *testing.T) {
			frames := ReadAll(t, Options{Source: testmedia.Clip(t, name, 25, 10), Threads: 4})
			WantNumbers(t, frames, Span(0, 24))
			for i, frame := range frames {
				if want := start + time.Duration(i)*100*time.Millisecond; frame.Index != int64(i) || frame.PTS != want {
					t.Fatalf("frame %d has index %d and time %s, want %s", i, frame.Index, frame.PTS, want)
				}
			}
		})
	}
}

func TestVariableRateKeepsItsTimes(t *testing.T) {
	graph := testmedia.Numbered(6, 10) + ",setpts=N*N"
	clip := testmedia.FFmpeg(t, "vfr.mkv", "-f lavfi -i "+graph+" -fps_mode passthrough"+testmedia.H264)
	frames := ReadAll(t, Options{Source: clip})
	WantNumbers(t, frames, Span(0, 5))
	for i, frame := range frames {
		if want := time.Duration(i*i) * 100 * time.Millisecond; frame.PTS != want {
			t.Errorf("frame %d is at %s, want %s", i, frame.PTS, want)
		}
	}
}

func TestLoopDrainsAndStartsAgain(t *testing.T) {
	wanted := func(_ int64, elapsed time.Duration) bool { return elapsed >= 900*time.Millisecond }
	frames, err := Read(t, Options{Source: testmedia.Clip(t, "n.mp4", 12, 10), Loop: true, Wanted: wanted, Threads: 3}, 17)
	WantNumbers(t, frames, Span(9, 11), Span(0, 11), Span(0, 1))
	if err != nil || frames[3].Index != 0 || frames[3].PTS != 0 {
		t.Errorf("a lap should start at index and time 0, got %d and %s (%v)", frames[3].Index, frames[3].PTS, err)
	}
}

func TestPacingHoldsFramesBackAcrossLaps(t *testing.T) {
	start := time.Now()
	frames, err := Read(t, Options{Source: testmedia.Clip(t, "n.mp4", 3, 20), Loop: true, Pace: true}, 7)
	if err != nil || len(frames) != 7 {
		t.Fatal(len(frames), err)
	}
	for i, frame := range frames {
		if due := time.Duration(i) * 50 * time.Millisecond; frame.Arrival.Sub(start) < due {
			t.Errorf("frame %d came before %s", i, due)
		}
	}
}

func TestAJumpOfTheClockIsNotSleptThrough(t *testing.T) {
	graph := testmedia.Numbered(4, 50) + ",setpts=N+trunc(N/2)*180000"
	clip := testmedia.FFmpeg(t, "jump.mkv", "-f lavfi -i "+graph+" -fps_mode passthrough"+testmedia.H264)
	WantNumbers(t, ReadAll(t, Options{Source: clip, Pace: true}), Span(0, 3))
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
		"lavfi:nosuchfilter":                 "has no filter of one of its names",
		"lavfi:testsrc2,blackdetect_vulkan":  "no Vulkan device",
		"nosuch://127.0.0.1/a":               "cannot read nosuch://",
		"lavfi:color=s=16386x2":              "limit of 16384",
		write("open.mp4", "\x00\x00\x00\x14ftypisom\x00\x00\x02\x00isom\x00\x00\x00\x00mdat"+prose): "no index",
		testmedia.FFmpeg(t, "tone.wav", "-f lavfi -i sine=d=0.1"):                                   "no video track",
	} {
		frames, err := Read(t, Options{Source: source, Loop: true}, 1)
		if len(frames) > 0 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %d frames and %v, want %q", source, len(frames), err, want)
		}
	}
}

func TestFailuresToConnectSayWhatToDo(t *testing.T) {
	camera, secure := (&testmedia.Camera{}).Start(t), &testmedia.Camera{TLS: testmedia.NewCertificate(t)}
	web := (&testmedia.WebCamera{Footage: camera.Footage}).Start(t)
	secure.Footage = camera.Footage
	secure.Start(t)
	closed := fmt.Sprint("://127.0.0.1:", testnats.FreePort(t), "/a")
	for _, c := range []struct {
		reason, words string
		options       Options
	}{
		{failure.NotFound, "path", Options{Source: camera.URL + "2"}},
		{failure.NotFound, "path", Options{Source: camera.URL + "2", RTSPClient: "ffmpeg"}},
		{failure.NotFound, "path", Options{Source: web.URL + "2"}},
		{failure.Unreachable, "check the port", Options{Source: "rtsp" + closed}},
		{failure.Unreachable, "check the port", Options{Source: "http" + closed}},
		{failure.Unreachable, "check the port", Options{Source: "rtmp" + closed}},
		{failure.Certificate, "tls_verify", Options{Source: secure.URL}},
		{failure.Certificate, "tls_verify", Options{Source: secure.URL, RTSPClient: "ffmpeg"}},
		{failure.Disconnected, "check the port", Options{Source: "rtsp://" + web.Addr().String() + "/a"}},
		{failure.NoVideo, "no video track 1", Options{Source: camera.URL, Track: new(1), RTSPClient: "streamd"}},
		{failure.BadOption, "rtsp_client", Options{Source: camera.URL, FFmpeg: map[string]string{"probesize": "32"}}},
	} {
		View(t, c.options).WantFailure(c.reason, c.words)
	}
}

func TestJumpsOfTheClockLeaveTheRateAlone(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	camera.Jump(time.Duration(1<<32/90)*time.Millisecond - 450*time.Millisecond) // so that it wraps after frame 4
	var times []time.Duration
	v := View(t, Options{Source: camera.URL, Wanted: func(_ int64, elapsed time.Duration) bool {
		times = append(times, elapsed)
		return true
	}})
	camera.Viewer()
	for i, jump := range []time.Duration{0, 5 * time.Hour, -6 * time.Hour, -2 * time.Second} {
		camera.Jump(jump)
		camera.Send(10*i, 10*i+9)
	}
	WantNumbers(t, v.Until(39), Span(0, 39))
	for n := 1; n < len(times); n++ {
		if step := times[n] - times[n-1]; n%10 != 0 && step != 100*time.Millisecond || step < 0 || step > time.Minute {
			t.Errorf("frame %d came %s after the one before", n, step)
		}
	}
}

func TestACameraChangesItsSizeAndItsCodec(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	v := View(t, Options{Source: camera.URL})
	var last Seen
	for i, footage := range []testmedia.Footage{
		{}, {Size: "160x120"}, {Codec: "hevc", Size: "96x96"}, {Codec: "hevc", Size: "128x72"},
		{Codec: "mjpeg", Size: "80x64"},
	} {
		before := camera.Footage.Codec
		camera.Show(footage.Film(t))
		if camera.Footage.Codec != before {
			v.WantFailure(failure.Disconnected, "ended")
			v.Again()
		}
		if i == 0 || camera.Footage.Codec != before {
			camera.Viewer()
		}
		camera.Send(10*i, 10*i+9)
		for range 10 {
			last = <-v.Frames
		}
		size := fmt.Sprintf("%dx%d", last.Format.Width, last.Format.Height)
		if size != cmp.Or(footage.Size, "64x48") || last.Index != int64(10*i+9) {
			t.Fatalf("%+v ends with frame %d, of %s", footage, last.Index, size)
		}
	}
}
