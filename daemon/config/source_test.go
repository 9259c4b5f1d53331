package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

func TestAStreamsPasswordReplacesTheDefaultOneOfEitherKind(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "secret"), []byte("hunter2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const source = "source: 'rtsp://cam.example/a'"
	file := filepath.Join(folder, "secret")
	for text, want := range map[string][2]string{
		"defaults: {password: a}\nstreams: {s: {password_file: secret, " + source + "}}": {"", file},
		"defaults: {password_file: secret}\nstreams: {s: {" + source + "}}":              {"", file},
		"defaults: {password_file: secret}\nstreams: {s: {password: a, " + source + "}}": {"a", ""},
	} {
		config, err := Parse(filepath.Join(folder, "c.yaml"), []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := config.Streams[0].Ingest(); [2]string{got.Password, got.PasswordFile} != want {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestMistakesInASourcesKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"password: a, password_file: b": "1:54: give either password or password_file",
		"password_file: hunter2":        "1:41: cannot read the password file: no such file or directory",
		"ffmpeg_options: {probsize: 32}": `1:43: FFmpeg has no input or decoder option of this name; ` +
			`did you mean "probesize"?`,
		"ffmpeg_options: {-probesize: 32}":    `did you mean "probesize"?`,
		"ffmpeg_options: {qqqqqqqqqqqq: 32}":  "`ffmpeg -h full` lists them",
		"ffmpeg_options: -rtsp_transport tcp": "expected keys and values",
		"pixel_aspect: wide":                  "pixel_aspect must be",
		"pixel_aspect: '1:0'":                 "pixel_aspect must be",
		"pixel_aspect: 0":                     "pixel_aspect must be",
		"track: -1":                           "track must be from 0",
		"damaged: mark":                       "drop, publish",
	} {
		_, err := Parse("c.yaml", []byte("streams: {s: {source: a, "+keys+"}}"))
		if err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}

func TestPixelsAreMadeSquareOnlyIfAsked(t *testing.T) {
	tagged := tensor.Format{Width: 960, Height: 1080, Depth: 8, PixelAspect: 2}
	turned := tagged
	turned.Orientation.Transpose = true
	for _, c := range []struct {
		aspect   string
		format   tensor.Format
		size     [2]int
		toSource [2]float64
	}{
		{"stored", tagged, [2]int{960, 1080}, [2]float64{1, 1}},
		{"tag", tagged, [2]int{1920, 1080}, [2]float64{0.5, 1}},
		{"tag", turned, [2]int{1080, 1920}, [2]float64{1, 0.5}},
		{"tag", tensor.Format{Width: 960, Height: 1080, Depth: 8}, [2]int{960, 1080}, [2]float64{1, 1}},
		{"4:1", tagged, [2]int{3840, 1080}, [2]float64{0.25, 1}},
		{"1/2", tagged, [2]int{960, 2160}, [2]float64{1, 0.5}},
		{"0.5", tagged, [2]int{960, 2160}, [2]float64{1, 0.5}},
	} {
		text := "streams: {s: {source: a, pipeline: [], pixel_aspect: " + c.aspect + "}, t: a}\n" +
			"batches: {b: {streams: [s, t]}}"
		config, err := Parse("c.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		for _, output := range config.Streams[0].Outputs {
			bound, err := output.Pipeline.Bind(stages.Binding{Format: c.format, Fuse: true})
			if err != nil {
				t.Fatal(err)
			}
			out, m := bound.Output(), bound.Rows[0].ToSource
			if [2]int{out.Width, out.Height} != c.size || [2]float64{m[0], m[4]} != c.toSource {
				t.Errorf("%+v gives %s and %v", c, bound, m)
			}
		}
		if steps := config.Streams[1].Outputs[0].Pipeline.Steps(false); steps != 1 {
			t.Errorf("the batch's other stream has %d steps", steps)
		}
	}
}
