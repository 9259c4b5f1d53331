package location

import (
	"strings"
	"testing"
)

func TestKinds(t *testing.T) {
	for source, want := range map[string]struct {
		kind  Kind
		live  bool
		shown string
	}{
		"clip 12:30 #1.mp4":                  {File, false, "clip 12:30 #1.mp4"},
		"file:///videos/a%20b.mp4":           {File, false, "/videos/a b.mp4"},
		"lavfi:testsrc2=rate=5":              {Generated, false, "lavfi:testsrc2=rate=5"},
		"/dev/video0":                        {Camera, true, "/dev/video0"},
		" RTSP://cam.example/main\r":         {RTSP, true, "rtsp://cam.example/main"},
		"https://cdn.example/a.MP4?sig=1":    {Web, false, "https://cdn.example/a.MP4?***"},
		"http://a:b@cam.example/mjpg/video":  {Web, true, "http://***@cam.example/mjpg/video"},
		"udp://127.0.0.1:5000":               {Network, true, "udp://127.0.0.1:5000"},
		"rtsp://cam.example/user=a&passwd=b": {RTSP, true, "rtsp://cam.example/user=***"},
	} {
		got, err := Parse(source)
		if err != nil || got.Kind != want.kind || got.SeemsLive() != want.live || got.String() != want.shown {
			t.Errorf("%q: got %v, live %t, shown as %q (%v)", source, got.Kind, got.SeemsLive(), got, err)
		}
	}
}

func FuzzPasswordsStayHidden(f *testing.F) {
	for _, awkward := range []string{"", "@", "/", "?", "#", "%", " ", `"`, "p@ss:/#?%23 +^"} {
		f.Add("", awkward)
		f.Add("12", awkward)
		f.Add(awkward, "0")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "hunter2"
		password := before + after + secret + after
		for _, source := range []string{"rtsp://admin:" + password + "@cam.example/a", "http://cam.example/a?token=" + password, "rtmp://cdn.example/live/" + password,
			"rtsp:/admin:" + password + "@cam.example/a", "rtsp://cam.example/user=a&password=" + password} {
			parsed, err := Parse(source)
			shown := parsed.String()
			if err != nil {
				shown = err.Error()
			}
			if strings.Contains(shown, secret) {
				t.Errorf("%q is shown as %q", source, shown)
			}
		}
	})
}

func TestRedactKeepsTheRestOfALine(t *testing.T) {
	got := Redact(`Opening 'http://u:p@host.example/a?k=v' failed, and nats://token@127.0.0.1:4222 too`)
	if want := `Opening 'http://***@host.example/a?***' failed, and nats://***@127.0.0.1:4222 too`; got != want {
		t.Errorf("got %s", got)
	}
}
