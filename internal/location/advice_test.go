package location

import (
	"strings"
	"testing"
)

func TestAdviceForWhatIsNoPath(t *testing.T) {
	for path, want := range map[string]string{
		"0":                                      "/dev/video0",
		"/etc/streamd/1":                         "/dev/video0",
		"rtspsrc location=rtsp://a/b ! appsink":  "GStreamer",
		"v4l2src ! videoconvert !appsink drop=1": "GStreamer",
		"192.168.1.64/stream1":                   "rtsp://",
		"/etc/streamd/192.168.1.64:554":          "rtsp://",
		"rtsp:/gate.example/main":                "rtsp://",
		"admin:secret@gate.example":              "rtsp://",
		"videos/0.mp4":                           "",
		"videos/2024":                            "",
		"1.2.3.4.mp4":                            "",
	} {
		if got := Advice(path); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
