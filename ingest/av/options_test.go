package av_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestFFmpegOptionsPassThroughOrAreRefused(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 25, 10)
	keyframes := map[string]string{"skip_frame": "nokey", "probesize": "100000"}
	WantNumbers(t, ReadAll(t, Options{Source: clip, FFmpeg: keyframes}), []int{0, 10, 20})
	raw := testmedia.FFmpeg(t, "raw.bin", "-i "+clip+" -f rawvideo")
	format := map[string]string{"f": "rawvideo", "video_size": "64x48"}
	WantNumbers(t, ReadAll(t, Options{Source: raw, FFmpeg: format}), Span(0, 24))
	wantRefused := func(name, value, words string) {
		t.Helper()
		View(t, Options{Source: clip, FFmpeg: map[string]string{name: value}}).WantFailure(failure.BadOption, words)
	}
	wantRefused("rtsp_transport", "tcp", `"rtsp_transport"`)
	wantRefused("f", "nosuch", "format")
	wantRefused("skip_frame", "sometimes", "skip_frame")
	wantRefused("probesize", "plenty", "probesize")
	for name := range strings.FieldsSeq("f probesize headers rtsp_transport input_format skip_frame ca_file fifo_size") {
		if !slices.Contains(ingest.FFmpegOptions(), name) {
			t.Errorf("%s is not known", name)
		}
	}
}

func TestEndlessWarningsAreLoggedAtABoundedRate(t *testing.T) {
	picture, err := os.ReadFile(testmedia.FFmpeg(t, "p.jpg", "-f lavfi -i testsrc=s=64x48 -frames:v 1"))
	Must(t, err)
	path, log := filepath.Join(t.TempDir(), "cut.mjpeg"), &bytes.Buffer{}
	Must(t, os.WriteFile(path, bytes.Repeat(append(picture[:len(picture)/2], 0xff, 0xd9), 2000), 0o600))
	start := time.Now()
	_, err = Read(t, Options{
		Source: path, Wanted: func(int64, time.Duration) bool { return false },
		Log: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}, -1)
	lines := bytes.Count(log.Bytes(), []byte("\n"))
	if lines < 20 || lines > 21+int(time.Since(start).Seconds()) || ingest.Reason(err) != failure.Damaged {
		t.Errorf("%d lines, and %v", lines, err)
	}
}
