package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// mistakes returns the expected error of each bad config.
func mistakes(t testing.TB) map[string]string {
	text, err := os.ReadFile("testdata/mistakes.txt")
	if err != nil {
		t.Fatal(err)
	}
	cases := map[string]string{}
	for _, block := range strings.Split(strings.TrimSpace(string(text)), "\n\n")[1:] {
		config, message, _ := strings.Cut(block, "\n> ")
		cases[config+"\n"] = strings.ReplaceAll(message, "\n> ", "\n")
	}
	return cases
}

func TestMistakes(t *testing.T) {
	for text, want := range mistakes(t) {
		if _, err := parse("c.yaml", []byte(text)); err == nil || err.Error() != want {
			t.Errorf("for\n%sgot\n%v\nwant\n%s", text, err, want)
		}
	}
}

const clean = `device: cuda:1
nats: {url: "tls://127.0.0.1:4222", credentials: keys/a.creds}
http: {listen: "off"}
pipelines:
  small: [resize: {width: 64, height: 48}]
defaults: {fps: 5, pipeline: small, stall_timeout: 500ms}
streams:
  a: {source: clips/a.mp4, password: "007", loop: true}
  b: {source: "rtsp://cam.example/main", fps: null, pipeline: yolo, fuse: false}
`

func summary(t *testing.T, text string) string {
	t.Helper()
	config, err := parse("/etc/streamd/c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	lines := fmt.Sprintln(config.Device, config.NATS.URL, config.NATS.Prefix, config.NATS.Credentials, config.HTTP.Listen)
	for _, s := range config.Streams {
		fps, o := 0.0, s.Outputs[0]
		if o.FPS != nil {
			fps = *o.FPS
		}
		lines += fmt.Sprintf("%s %s %q %g %s %t %t %d\n", s.Name, s.Source, s.Password, fps, s.StallTimeout, s.Pace, s.Loop, o.Pipeline.Steps(o.Fuse))
	}
	return lines
}

func TestAConfigAsPeopleSaveIt(t *testing.T) {
	const want = `{cuda 1} tls://127.0.0.1:4222 streamd /etc/streamd/keys/a.creds off
a /etc/streamd/clips/a.mp4 "007" 5 500ms true true 1
b rtsp://cam.example/main "" 0 500ms true false 4
`
	t.Setenv("PIN", "007")
	t.Setenv("EMPTY", "")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF and a BOM":  "\ufeff" + edit("\n", " # note\r\n"),
		"UTF-16":          string(wide),
		"document marks":  "---\n" + clean + "---\n",
		"other spellings": edit(`"007"`, "007", "64", `"64"`, "48", "48.0", "true", "Yes", `{listen: "off"}`, "off", "500ms", "0.5s"),
		"variables":       edit(`"007"`, `"${PIN}"`, "fps: 5", `fps: "${UNSET_RATE:-5}"`, "clips/", `"${EMPTY:-clips}/`, "a.mp4", `a.mp4"`),
		"a schema's name": "$schema: schema.json\n" + clean,
		"named in a list": edit("small: [", "part: [", "defaults:", "  small: [part]\ndefaults:", "pipeline: small", "pipeline: [small]"),
		"anchors":         "x-common: &common {loop: true, password: other}\n" + edit("loop: true", "<<: *common"),
	} {
		if got := summary(t, text); got != want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestOutputsStartFromTheirStreamsKeys(t *testing.T) {
	config, err := parse("c.yaml", []byte(`
pipelines: {small: [resize: {short_side: 9}]}
defaults: {source: a.mp4, fps: 5, fuse: false, outputs: {one: small, two: yolo}}
streams:
  a: {seed: 3}
  b: {pipeline: yolo_uint8}
  c: {outputs: null}
  d: {outputs: {x: {fps: 1, seed: 7, fuse: true}, y: [flip: vertical, yolo]}}
`))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range config.Streams {
		for _, o := range s.Outputs {
			got = append(got, fmt.Sprint(s.Topic(o), " ", *o.FPS, o.Seed, o.Pipeline.Steps(o.Fuse)))
		}
	}
	if want := "a.one 5 3 2, a.two 5 3 4, b 5 0 3, c 5 0 1, d.x 1 7 1, d.y 5 0 5"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestLimits(t *testing.T) {
	var many, laughs strings.Builder
	for i := range maxStreams + 1 {
		fmt.Fprintf(&many, "  s%d: a.mp4\n", i)
	}
	laughs.WriteString("x-0: &a0 {fps: 0}\n")
	for i := range 60 {
		fmt.Fprintf(&laughs, "x-%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for want, text := range map[string]string{
		"limit of 4 MiB":       strings.Repeat("#\n", maxFileBytes),
		"at most 4096 streams": "streams:\n" + many.String(),
		"at most 16 outputs":   "defaults:\n outputs:\n" + strings.ReplaceAll(many.String(), "a.mp4", ""),
		"at most 64 stages":    "streams: {a: {source: a, pipeline: [" + strings.Repeat("yolo,", 65) + "]}}",
		"depth":                "streams: " + strings.Repeat("[", 100000),
		"stopped after 50":     "nats:\n" + many.String(),
		"fps must be":          laughs.String() + "streams: {a: *a60}",
		"UTF-8":                "streams: {a: caf\xe9.mp4}",
	} {
		path := filepath.Join(t.TempDir(), "c.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add("streams: &s {a: {<<: *s, source: a}}")
	for text := range mistakes(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		config, err := parse("c.yaml", []byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "c.yaml:") {
				t.Errorf("an error with no place: %v", err)
			}
			return
		}
		for _, s := range config.Streams {
			for _, o := range s.Outputs {
				if o.Pipeline.Steps(o.Fuse) < 1 || s.StallTimeout < time.Nanosecond || s.Source == "" {
					t.Errorf("accepted %+v", s)
				}
				bound, err := o.Pipeline.Bind(stages.Binding{Format: tensor.Format{Width: 70, Height: 41, Depth: 8}, Fuse: o.Fuse})
				if err == nil && len(bound.Steps) != o.Pipeline.Steps(o.Fuse) || err != nil && !strings.HasPrefix(err.Error(), "c.yaml:") {
					t.Errorf("binding gives %v, %v", bound, err)
				}
			}
		}
	})
}
