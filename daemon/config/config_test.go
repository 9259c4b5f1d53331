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
		if _, err := Parse("c.yaml", []byte(text)); err == nil || err.Error() != want {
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
	config, err := Parse("/etc/streamd/c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	lines := fmt.Sprintln(config.Device, config.NATS.URL, config.NATS.Prefix, config.NATS.Credentials, config.HTTP.Listen)
	for _, s := range config.Streams {
		fps, o := 0.0, s.Outputs[0]
		if o.FPS != nil {
			fps = *o.FPS
		}
		lines += fmt.Sprintf("%s %s %q %g %s %t %t %d\n",
			s.Name, s.Source, s.Password, fps, s.StallTimeout, s.Pace, s.Loop, o.Pipeline.Steps(o.Fuse))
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
		"clean":          clean,
		"CRLF and a BOM": "\ufeff" + edit("\n", " # note\r\n"),
		"UTF-16":         string(wide),
		"document marks": "---\n" + clean + "---\n",
		"other spellings": edit(`"007"`, "007", "64", `"64"`, "48", "48.0", "true", "Yes",
			`{listen: "off"}`, "off", "500ms", "0.5s"),
		"variables": edit(`"007"`, `"${PIN}"`, "fps: 5", `fps: "${UNSET_RATE:-5}"`,
			"clips/", `"${EMPTY:-clips}/`, "a.mp4", `a.mp4"`),
		"a schema's name": "$schema: schema.json\n" + clean,
		"named in a list": edit("small: [", "part: [", "defaults:", "  small: [part]\ndefaults:",
			"pipeline: small", "pipeline: [small]"),
		"anchors": "x-common: &common {loop: true, password: other}\n" + edit("loop: true", "<<: *common"),
	} {
		if got := summary(t, text); got != want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestOutputsStartFromTheirStreamsKeys(t *testing.T) {
	config, err := Parse("c.yaml", []byte(`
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
		"c.yaml:1:42: the nesting is over the limit of 32 levels": "streams: " + strings.Repeat("[", 100000),
		"c.yaml:2:65: the nesting is over the limit of 32 levels": "streams:\n" + strings.Repeat("- ", 100000),
		"limit is 250000 of the marks":                            "x-a: [" + strings.Repeat("a,", 250000) + "]",
		"limit of 4000000 values": "defaults: {source: " + strings.Repeat("a", 1<<20) + "}\nstreams:\n" +
			strings.ReplaceAll(many.String(), "a.mp4", ""),
		"at most 4096 named pipelines": "pipelines:\n" + many.String(),
		"at most 4096 batches":         "batches:\n" + many.String(),
		"stopped after 1001": "x-a: &a {fps: 0}\nstreams:\n" +
			strings.ReplaceAll(many.String(), "a.mp4", "*a"),
		"stopped after 50": "nats:\n" + many.String(),
		"fps must be":      laughs.String() + "streams: {a: *a60}",
		"UTF-8":            "streams: {a: caf\xe9.mp4}",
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

func TestTheMostStreamsAndOutputsAreWithinTheOtherLimits(t *testing.T) {
	var text strings.Builder
	text.WriteString("defaults:\n source: rtsp://cam.example/main\n outputs:\n")
	for i := range maxOutputs {
		fmt.Fprintf(&text, "  output%d: {pipeline: yolo, fps: 5, transport: shm}\n", i)
	}
	text.WriteString("streams:\n")
	for i := range maxStreams {
		fmt.Fprintf(&text, "  s%d: {username: viewer, password: secret}\n", i)
	}
	config, err := Parse("c.yaml", []byte(text.String()))
	if err != nil || len(config.Streams[maxStreams-1].Outputs) != maxOutputs {
		t.Errorf("got %v", err)
	}
}

func TestPastedTextIsExplainedAndNeverRepeated(t *testing.T) {
	for text, want := range map[string]string{
		"streams:\n  a:\n    source:\u00a0hunter2.mp4\n":              "3:5: there is a no-break space",
		"streams:\n  a:\n    password:\u00a0hunter2\n    source: a\n": "3:14: there is a no-break space",
		"streams: {a: {source\u00a0: hunter2.mp4}}":                   "1:15: there is a no-break space",
		"streams: {a: {source: a, password: hunter2\u200b}}":          "1:36: there is a no-break space or an invisible",
		"streams:\n\u00a0\u00a0a: hunter2.mp4\n":                      "2:1: there is a no-break space",
		"```yaml\nstreams: {a: hunter2.mp4}\n```\n":                   "1:1: this is a Markdown fence",
		"streams: {a: hunter2.mp4}\n```\n":                            "2:1: this is a Markdown fence",
		"streams: {a: {source: a, password: “hunter2”}}":              "1:36: typographic quotes",
		"streams: {a: ‘rtsp://me:hunter2@cam.example’}":               "1:14: typographic quotes",
		"streams: {a: {source: a, password: “${hunter2}”}}":           "typographic quotes",
		"streams: {a: {source: a, password: *hunter2}}":               "1:36: no anchor of this name",
		"streams:\n  a:\n    source: a\n    password: !hunter2\n":     "4:15: YAML takes ! for the start of a tag",
	} {
		_, err := Parse("c.yaml", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("for %q got %v, want %q", text, err, want)
		}
	}
	const meant = "# a\u00a0note\nstreams: {a: {source: Ann’s 9.41\u202fAM.mp4, password: '“\u00a0'}}"
	config, err := Parse("c.yaml", []byte(meant))
	if err != nil || config.Streams[0].Source != "Ann’s 9.41\u202fAM.mp4" || config.Streams[0].Password != "“\u00a0" {
		t.Errorf("where those characters are meant, got %+v, %v", config, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add("streams: &s {a: {<<: *s, source: a}}")
	for text := range mistakes(f) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		config, err := Parse("c.yaml", []byte(text))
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
				if err == nil && len(bound.Steps) != o.Pipeline.Steps(o.Fuse) ||
					err != nil && !strings.HasPrefix(err.Error(), "c.yaml:") {
					t.Errorf("binding gives %v, %v", bound, err)
				}
			}
		}
	})
}
