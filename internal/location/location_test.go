package location

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKinds(t *testing.T) {
	for source, want := range map[string]struct {
		kind  Kind
		live  bool
		shown string
	}{
		"clip 12:30 #1.mp4":                  {File, false, "***"},
		"file:///a%20b.mp4":                  {File, false, "/a b.mp4"},
		"/videos/a b.mp4":                    {File, false, "/videos/a b.mp4"},
		"missing.mp4":                        {File, false, "missing.mp4"},
		"location.go":                        {File, false, "location.go"},
		"../cam.example/token.mp4":           {File, false, "../***"},
		"rtsp://:1234/main":                  {RTSP, true, "rtsp://:***/***"},
		"rtsp://admin:1234/main":             {RTSP, true, "rtsp://admin:***/***"},
		"lavfi:testsrc2=rate=5":              {Generated, false, "lavfi:testsrc2=rate=5"},
		"/dev/video0":                        {Camera, true, "/dev/video0"},
		" RTSP://cam.example/main\r":         {RTSP, true, "rtsp://cam.example/***"},
		"https://cdn.example/a.MP4?sig=1":    {Web, false, "https://cdn.example/***"},
		"http://a:b@cam.example/mjpg/video":  {Web, true, "http://cam.example/***"},
		"udp://127.0.0.1:5000":               {Network, true, "udp://127.0.0.1:5000"},
		"rtsp://cam.example/user=a&passwd=b": {RTSP, true, "rtsp://cam.example/***"},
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
		f.Add("0"+awkward, "0")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "hunter2"
		password := before + after + secret + after
		for _, form := range []string{
			"rtsp://admin:PW@cam.example/a", "http://cam.example/a?token=PW", "rtmp://cdn.example/live/PW",
			"rtsps://cam.example/PW", "cam.example/a.cgi?user=a&pwd=PW", "rtsp//cam.example/PW",
			`lavfi:movie=http\://cam.example/PW`, "'rtsp://cam.example/PW'", "rtsp://PW:pw@cam.example/a",
			"rtsp:/admin:PW@cam.example/a", "rtsp://cam.example/user=a&password=PW", "admin:PW@cam.example/a",
		} {
			source := strings.Replace(form, "PW", password, 1)
			parsed, err := Parse(source)
			shown := parsed.String()
			if parsed.URL != nil {
				shown += parsed.Scrubber()("Opening '" + parsed.URL.String() + "', or " + parsed.URL.RequestURI())
			}
			if err != nil {
				shown = err.Error()
			}
			if strings.Contains(shown, secret) {
				t.Errorf("%q is shown as %q", source, shown)
			}
		}
	})
}

func TestAURLThatItsPasswordBreaksSaysSo(t *testing.T) {
	for _, password := range []string{"p@ss:/#?%23 +^", "123/456", "12?34", "12#34", "a b", "100%", "p@ss/word"} {
		_, err := Parse("rtsp://admin:" + password + "@cam.example/main")
		if err == nil || !strings.Contains(err.Error(), "password keys") {
			t.Errorf("%q: got %v", password, err)
		}
	}
	for _, source := range []string{
		"rtsp://admin:p@ss@cam.example:554/main", "udp://@239.0.0.1:1234", "https://cdn.example/@name/live.m3u8",
	} {
		if _, err := Parse(source); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestAPasswordFileAsPeopleSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	for text, want := range map[string]string{
		"a b ": "a b ", "a b \n": "a b ", "\ufeffa b \r\n\r\n": "a b ", "\xff\xfea\x00\r\x00\n\x00": "a",
		"": "one line", "user\nsecret\n": "one line", strings.Repeat("x", 2000): "limit of 1024",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadPassword(path); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%.20q: got %q and %v", text, got, err)
		}
	}
}
