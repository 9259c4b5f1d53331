package roster

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/pipeline/settings"
)

func streamOf(t *testing.T, keys string) *settings.Stream {
	cfg, err := config.Parse("c.yaml", []byte("streams: {s: {"+keys+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	return &cfg.Streams[0]
}

// If this fails, a cluster that is upgraded plays its files again.
func TestTheDigestOfSettingsIsWhatClustersHaveStored(t *testing.T) {
	const keys = "source: a.mp4, fps: 5, motion: true, pipeline: [yolo, {detect: models.yolo}, {nms: {format: yolov8}}]"
	if got := settingsDigest(streamOf(t, keys)); got != "d71fb85fe43059801b2af" {
		t.Errorf("got %s", got)
	}
}

func TestWhichChangesMakeAFileAnother(t *testing.T) {
	for _, c := range []struct {
		before, after string
		isSame        bool
	}{
		{"source: /mnt/a.mp4", "source: /media/a.mp4, requires: x, expect: {min_fps: 1}", true},
		{"source: 'http://u:1@host/a.mp4'", "source: 'http://host/a.mp4', username: v, password: other", true},
		{"source: a.mp4", "source: b.mp4", false},
		{"source: a.mp4", "source: a.mp4, fps: 1", false},
		{"source: a.mp4", "source: a.mp4, rtsp_client: streamd", true},
		{"source: a.mp4", "source: a.mp4, rotate: false", false},
		{"source: a.mp4", "source: a.mp4, deinterlace: true", false},
		{"source: a.mp4", "source: a.mp4, pipeline: yolo", false},
		{"source: 'http://host/get?id=1'", "source: 'http://host/get?id=2'", false},
		{"source: 'lavfi:color=d=1'", "source: 'lavfi:color=d=2'", false},
		{"source: a.h264, ffmpeg_options: {framerate: 5}", "source: a.h264, ffmpeg_options: {framerate: 6}", false},
	} {
		if isSame := settingsDigest(streamOf(t, c.before)) == settingsDigest(streamOf(t, c.after)); isSame != c.isSame {
			t.Errorf("%+v", c)
		}
	}
}

func TestPipesAndCamerasHaveNoBookmark(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, keys := range []string{"source: " + pipe, "source: 'rtsp://host/a'", "source: a.mp4, live: true"} {
		if mayBeFile(streamOf(t, keys)) {
			t.Errorf("%s has one", keys)
		}
	}
}
