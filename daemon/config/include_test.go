package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// put writes files below the working folder. Its arguments are paths and texts in turn.
func put(t *testing.T, files ...string) {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		must(t, os.MkdirAll(filepath.Dir(files[i]), 0o700))
		must(t, os.WriteFile(files[i], []byte(files[i+1]), 0o600))
	}
}

func streamNames(cfg *Config, err error) string {
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, s := range cfg.Streams {
		names = append(names, s.Name)
	}
	return strings.Join(names, " ")
}

func one(name string) string { return "streams: {" + name + ": a.mp4}" }

func TestIncludedStreamsAreAsIfWrittenInTheMainFile(t *testing.T) {
	t.Chdir(t.TempDir())
	const top = "pipelines: {small: [resize: {short_side: 9}]}\nbatches: {both: {streams: [a, b]}}\n" +
		"defaults: {fps: 5, pipeline: small, password_file: word}\n"
	put(t, "etc [1]/c.yaml", top+"include: [d/*.yaml, none/*.yaml]\nstreams: {z: z.mp4}",
		"etc [1]/word", "a", "etc [1]/d/word", "b",
		"etc [1]/d/2.yaml", "x-own: &own {source: ../b.mp4, password_file: word}\rstreams:\r  b: *own\r",
		"etc [1]/d/1.yaml", `{"streams": {"a": "a.mp4"}}`,
		"etc [1]/whole.yaml", top+"streams: {a: a.mp4, b: b.mp4, z: z.mp4}")
	cfg, err := Load("etc [1]/c.yaml")
	must(t, err)
	var got []string
	for _, s := range cfg.Streams {
		got = append(got, fmt.Sprintf("%s %s %g", s.Source, s.PasswordFile, *s.Outputs[0].FPS))
	}
	const want = "[z.mp4 word 5 d/a.mp4 word 5 b.mp4 d/word 5]"
	if got := strings.ReplaceAll(fmt.Sprint(got), "etc [1]/", ""); got != want {
		t.Errorf("got %s", got)
	}
	whole, err := Load("etc [1]/whole.yaml")
	must(t, err)
	if cfg.Digest != whole.Digest || fmt.Sprint(cfg.Unmatched) != "[etc [1]/c.yaml:4:21]" {
		t.Errorf("got the digests %s and %s, and %v unmatched", cfg.Digest, whole.Digest, cfg.Unmatched)
	}
	if !cfg.AwaitsStreams() || whole.AwaitsStreams() {
		t.Error("only the one with include should keep a daemon waiting")
	}
}

func TestWhatAPatternMatches(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "d/a.yaml", one("a"), "d/b.yml", one("b"), "d/sub/c.yaml", one("c"), "d/..2026/k.yaml", one("k"),
		"d/empty.yaml", "", "d/note.yaml", "# streams: {x: a}", "d/none.yaml", "streams:")
	for _, name := range []string{".a.yaml.swp", ".new.yaml", "a.yaml~", "#a.yaml#", "a.yaml.tmp", "a.yaml.dpkg-old"} {
		put(t, "d/"+name, "{ half")
	}
	for link, target := range map[string]string{
		"..data": "..2026", "k.yaml": "..data/k.yaml", "gone.yaml": "..data/gone.yaml", ".#a.yaml": "me@host.1",
		"same.yaml": "a.yaml", "sub/up": "..", "sub/again": "..", "main.yaml": "../c.yaml",
	} {
		must(t, os.Symlink(target, "d/"+link))
	}
	for include, want := range map[string]string{
		"d/*.yaml": "a k", "d/*": "a b k", "'**/*.yaml'": "a k c", "d/**": "a b k c", "'d/*.{yaml,yml}'": "a b k",
		"[d/b.yml, d/*.yml, ./d/../d/b.yml]": "b", "'*.yaml'": "", "c.yaml": "", "later/*.yaml": "", "later.yaml": "",
		"[]": "", "null": "", "'${UNSET_FOLDER:-d}/b.yml'": "b",
	} {
		put(t, "c.yaml", "include: "+include)
		if got := streamNames(Load("c.yaml")); got != want {
			t.Errorf("%s: got %q, want %q", include, got, want)
		}
	}
}

func TestMistakesInIncludedFilesNameThem(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "twice/1.yaml", one("a"), "twice/2.yaml", "\n"+one("a"), "main/1.yaml", one("own"),
		"bad/1.yaml", "streams: {a: {sorce: a}}", "bad/2.yaml", "gate: a.mp4", "bad/3.yaml", "streams: {a: 'half",
		"bad/4.yaml", "include: '*'", "big/1.yaml", strings.Repeat("#", 3<<20), "big/2.yaml", strings.Repeat("#", 1<<20),
		"marks/1.yaml", "#"+strings.Repeat(",", 200_000), "marks/2.yaml", "#"+strings.Repeat(",", 200_000))
	must(t, syscall.Mkfifo("pipe.yaml", 0o600))
	for i := range maxIncluded + 1 {
		put(t, fmt.Sprintf("many/%04d", i), "")
	}
	for include, want := range map[string][]string{
		"twice/*": {"twice/2.yaml:2:11: the stream at twice/1.yaml:1:11 has this name too"},
		"main/*":  {"main/1.yaml:1:11: the stream at c.yaml:2:11 has this name too"},
		"bad/*": {
			`bad/1.yaml:1:15: unknown key; did you mean "source"?`, `bad/2.yaml:1:1: unknown key; the only one here is "st`,
			"bad/3.yaml:1:14: a quote is not closed", "bad/4.yaml:1:1: unknown key",
		},
		"p*.yaml":   {"c.yaml:1:10: cannot include pipe.yaml: it is a pipe, not a regular file"},
		"/dev/zero": {"c.yaml:1:10: cannot include /dev/zero: it is a device"},
		"bad/":      {"c.yaml:1:10: cannot include bad: it is a folder, not a regular file; write a pattern"},
		"c.yaml/*":  {"c.yaml:1:10: cannot include c.yaml: not a directory"},
		"big/*":     {"c.yaml:1:10: cannot include big/2.yaml: with it, the config's files are over the limit of 4 MiB"},
		"many/*":    {"c.yaml:1:10: cannot include many/4096: a config includes at most 4096 files"},
		"marks/*":   {"marks/2.yaml:1:49998: there are too many values"},
		"'d/[a'":    {"c.yaml:1:10: include has a bracket"},
		"''":        {"c.yaml:1:10: include takes a pattern"},
		"{a: b}":    {"c.yaml:1:10: include takes a single value"},
	} {
		put(t, "c.yaml", "include: "+include+"\n"+one("own"))
		got := strings.Split(streamNames(Load("c.yaml")), "\n")
		for i := range max(len(got), len(want)) {
			if len(got) != len(want) || !strings.HasPrefix(got[i], want[i]) {
				t.Errorf("%s: got %q, want %q", include, got, want)
				break
			}
		}
	}
}

// watch returns a function that polls the config in the working folder once, and checks what comes of it.
func watch(t *testing.T) (poll func(want string)) {
	cfg, err := Load("c.yaml")
	must(t, err)
	w := newWatcher(&File{Path: "c.yaml", Adjust: func(*Config) error { return nil }}, cfg)
	return func(want string) {
		t.Helper()
		got := "-"
		if reading, isNew := w.poll(false); isNew {
			got = streamNames(reading.Config, reading.Err)
		}
		if got != want && (!strings.Contains(want, ":") || !strings.HasPrefix(got, want)) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAChangeCountsOnceItHasStood(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "c.yaml", "include: d/*.yaml")
	poll := watch(t)
	for _, step := range []struct {
		change func()
		want   string
	}{
		{func() {}, "-"},
		{func() { put(t, "d/1.yaml", "streams: {a"); poll("-"); put(t, "d/1.yaml", one("a")) }, "a"},
		{func() { put(t, "d/2.yaml", one("a")); poll("-"); must(t, os.Remove("d/1.yaml")) }, "a"},
		{func() { put(t, "d/2.yaml", "", "d/3.yaml", one("b")) }, "a b"},
		{func() { put(t, "c.yaml", "") }, "c.yaml:1:1: the config is empty"},
		{func() { must(t, os.Remove("c.yaml")); must(t, syscall.Mkfifo("c.yaml", 0o600)) }, "c.yaml: it is a pipe"},
		{func() { must(t, os.Remove("c.yaml")) }, "c.yaml: no such file"},
		{func() { put(t, "c.yaml", "include: [d/*.yaml, e/*]", "e/1", one("c")) }, "a b c"},
		{func() { put(t, "d/2.yaml", "streams: {}") }, "b c"},
		{func() { must(t, os.RemoveAll("d")); must(t, os.RemoveAll("e")) }, ""},
	} {
		step.change()
		poll("-")
		poll(step.want)
		poll("-")
	}
}

func TestAFileThatKeepsChangingHoldsUpNoOther(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "c.yaml", "include: d/*", "d/busy", one("busy"), "d/old", one("old"))
	poll := watch(t)
	put(t, "d/new", one("new"))
	must(t, os.Remove("d/old"))
	for i, want := range []string{"-", "-", "-", "busy new", "-"} {
		put(t, "d/busy", fmt.Sprint("{ half ", i))
		poll(want)
	}
}
