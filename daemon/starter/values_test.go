package starter

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/daemon/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyASourceThatTheLogWouldShowIsWrittenOut(t *testing.T) {
	model := export{metadata: "task=detect", reply: raw(7)}.write(t)
	t.Setenv("SOURCE", "the user's own")
	for source, want := range map[string]string{
		"rtsp://cam.example:554":                   `source: "rtsp://cam.example:554"` + "\n    pipeline",
		"/dev/video0":                              "source: /dev/video0\n    pipeline",
		"/dev/stdin":                               "source: /dev/stdin\n    pipeline",
		"/*.jpg":                                   `source: "/*.jpg"` + "\n    loop: true",
		"rtsp://viewer:hunter2@cam.example":        "source: ${SOURCE}  # set SOURCE to your --source",
		"rtsp://cam.example/hunter2${HOME}#'":      "token\n    pipeline",
		"https://web.example/a.mp4?key=hunter2":    "token\n    loop: true",
		"hunter2*":                                 "${SOURCE}",
		"viewer:hunter2*@cam.example":              "${SOURCE}",
		"lavfi:movie='rtsp://a:hunter2@b.example'": "${SOURCE}",
	} {
		start, err := New(Request{Source: source, Model: model})
		must(t, err)
		if !strings.Contains(start.Text, want) || strings.Contains(start.Text, "hunter") {
			t.Errorf("%s gives\n%s", source, start.Text)
		}
		if got := start.Config.Streams[0].Source; got != source || os.Getenv("SOURCE") != "the user's own" {
			t.Errorf("%s is run as %s, and leaves SOURCE=%s", source, got, os.Getenv("SOURCE"))
		}
	}
}

func TestAPathHoldsWhereverTheConfigIsSaved(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.MkdirAll(home+"/a/b", 0o700))
	must(t, os.Symlink(home+"/a/b", home+"/link"))
	t.Setenv("HOME", home)
	t.Chdir(home + "/link")
	for path, want := range map[string]string{
		"m": "/link/m", "./m": "/link/m", "../m": "/a/m", "../../link/../m": "/a/m", "~/m": "/m", home + "/link/../m": "/a/m",
	} {
		if got := absolute(path); got != home+want {
			t.Errorf("%s is %s", path, got)
		}
	}
}

func FuzzAPathIsReadAsItWasWritten(f *testing.F) {
	for _, name := range []string{
		"a.mp4", "${HOME}", "$${x}", "a #b: c", `'"\`, "a\nb\t", "\xff", "Fußgänger\u2028\ufeff\u0085\x7f😀", " a ", "{[*&!%",
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if strings.ContainsRune(name, 0) {
			return
		}
		path, hidden := "/videos/"+name, variables{}
		text := "streams:\n  s:\n    source: " + hidden.path("SOURCE", path)
		defer hidden.set()()
		cfg, err := config.Parse("elsewhere/my.yaml", []byte(text))
		if err != nil || cfg.Streams[0].Source != path {
			t.Errorf("%q, written as %s: %v", path, text, err)
		}
	})
}
