package test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// vector is a case whose values, in expected.f32.gz and in this order, come from another library.
type vector struct {
	Name, Source, Oracle string
	Pipeline             json.RawMessage
	Shape                []int
	DType                tensor.DType
	Atol, Bias           float64
	ToSource             []float64 `json:"to_source"`
}

func checkVectors(t *testing.T, device string) {
	folder, err := filepath.Abs("testdata/vectors")
	must(t, err)
	text, err := os.ReadFile(folder + "/cases.json")
	must(t, err)
	packed, err := os.ReadFile(folder + "/expected.f32.gz")
	must(t, err)
	expected, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	cases := fromJSON[[]vector](t, text)
	config := "device: " + device + "\nstreams:\n"
	for _, c := range cases {
		for _, fuse := range []bool{true, false} {
			source := folder + "/" + c.Source
			config += fmt.Sprintf("  %s-%t: {source: %q, pipeline: %s, fuse: %[2]t}\n", c.Name, fuse, source, c.Pipeline)
		}
	}
	out := export(t, configFile(t, config))
	for _, c := range cases {
		want := make([]float32, c.Shape[1]*c.Shape[2]*c.Shape[3])
		must(t, binary.Read(expected, binary.LittleEndian, want))
		for _, fuse := range []string{"-true", "-false"} {
			if problem := c.compare(decode(t, exported(t, out, c.Name+fuse)[0]), want); problem != "" {
				t.Errorf("%s%s against %s: %s", c.Name, fuse, c.Oracle, problem)
			}
		}
	}
}

func (c vector) compare(message *tensor.Message, want []float32) string {
	image, toSource := message.Tensors["image"], message.Samples[0].ToSource
	if image.DType != c.DType || !slices.Equal(image.Shape, c.Shape) {
		return fmt.Sprint("got ", image.DType, image.Shape)
	}
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }
	if c.ToSource != nil && !slices.EqualFunc(toSource[:], c.ToSource, near) {
		return fmt.Sprint("to_source is ", toSource)
	}
	var worst, sum float64
	for i := range want {
		difference := plan.Load(image.Data[i*image.DType.Size():], image.DType) - float64(want[i])
		worst = max(worst, math.Abs(difference))
		sum += difference
	}
	if bias := sum / float64(len(want)); !(worst <= c.Atol && math.Abs(bias) <= c.Bias) {
		return fmt.Sprintf("off by %g, on average %g", worst, bias)
	}
	return ""
}

func TestVectorsAtEachCPULevel(t *testing.T) {
	for _, level := range []string{"reference", "avx2", ""} {
		t.Setenv("STREAMD_CPU", level)
		checkVectors(t, "cpu")
	}
}

func TestExportRepeatsByteForByte(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 20, 1) // which would take 20 s if it were paced
	config := filepath.Join(filepath.Dir(clip), "config.yaml")
	const text = "defaults: {source: n.mp4, loop: true}\nstreams: {all: {}, some: {fps: 0.25}}"
	must(t, os.WriteFile(config, []byte(text), 0o600))
	out := export(t, config)
	all, some := exported(t, out, "all"), exported(t, out, "some")
	if len(all) != 20 || len(some) != 5 {
		t.Fatalf("got %d and %d files", len(all), len(some))
	}
	if last := decode(t, some[4]); last.Seq != 4 || last.Samples[0].Index != 16 || last.Samples[0].PTS != 16e9 {
		t.Errorf("the last is %+v", last.Metadata)
	}
	start(t, "export", config, "--out", out, "--frames", "7").exits(0)
	if again := exported(t, out, "all"); !slices.EqualFunc(again, all[:7], bytes.Equal) {
		t.Error("a second export differs")
	}
}

func TestOutputsHaveFoldersAndRowsHaveSamples(t *testing.T) {
	const jitter = "random_affine: {degrees: 9, translate: 0.1, scale: [0.9, 1.1], shear: [1, 2, 3, 4]}, " +
		"color_jitter: {brightness: 0.1, hue: 0.1}, "
	const outputs = "{plain: {fps: 5}, tiles: [tile: {columns: 16, rows: 16}, %s]}"
	config := configFilef(t, "streams: {s: {source: %q, outputs: "+outputs+"}}",
		testmedia.Clip(t, "n.mp4", 6, 10), strings.Repeat(jitter, 2))
	out := export(t, config, "--frames", "3")
	plain, tiles := exported(t, out, "s/plain"), exported(t, out, "s/tiles")
	if len(plain) != 3 || len(tiles) != 3 || decode(t, plain[2]).Samples[0].Index != 4 {
		t.Fatalf("got %d and %d files", len(plain), len(tiles))
	}
	message := decode(t, tiles[2])
	last := message.Samples[len(message.Samples)-1]
	shape := message.Tensors["image"].Shape
	if shape[0] != 256 || len(message.Samples) != 256 ||
		last.Region != "r15c15" || last.Index != 2 || len(last.Drawn) != 4 {
		t.Errorf("the shape is %v, and the last of %d samples is %+v", shape, len(message.Samples), last)
	}
	if first := decode(t, tiles[0]).Samples[255]; first.Drawn[0]["angle"] == last.Drawn[0]["angle"] {
		t.Error("two frames have the same draw")
	}
	if again := exported(t, export(t, config), "s/tiles"); !slices.EqualFunc(again[:3], tiles, bytes.Equal) {
		t.Error("a second export draws differently")
	}
}

func TestExportFinishesTheOtherStreamsWhenOneFails(t *testing.T) {
	out := t.TempDir()
	config := configFilef(t, "streams: {bad: missing.mp4, good: %q}", testmedia.Clip(t, "n.mp4", 9, 10))
	start(t, "export", config, "--out", out).exits(1, "missing.mp4")
	if got := len(exported(t, out, "good")); got != 9 {
		t.Errorf("got %d files", got)
	}
}

func TestAnInterruptedExportSaysSoAndLeavesWholeFiles(t *testing.T) {
	out := t.TempDir()
	p := start(t, "export", configFile(t, "streams: {s: 'lavfi:testsrc2=s=32x32'}"), "--out", out)
	p.await("playing")
	must(t, p.Process.Signal(os.Interrupt))
	p.exits(1, "interrupted")
	for _, body := range exported(t, out, "s") {
		decode(t, body)
	}
}

func TestExportShowsABarOnATerminal(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	must(t, err)
	defer screen.Close()
	must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	must(t, unix.IoctlSetWinsize(int(screen.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 100}))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer terminal.Close()

	config := configFilef(t, "streams: {clip: %q}", testmedia.Clip(t, "n.mp4", 9, 10))
	command := streamd("export", config, "--out", t.TempDir())
	command.Stdout, command.Stderr = terminal, terminal
	p := launch(t, command)
	go func() { _, _ = io.Copy(p, screen) }()
	p.exits(0)
	p.await(`clip +\[=+\] +100 % +9 frames +done`)
	testnats.Eventually(t, "the log shows too", func() bool { return p.printed("stream ended") })

	piped := start(t, "export", config, "--out", t.TempDir())
	piped.exits(0)
	if piped.printed("100 %") {
		t.Error("a bar was written to a pipe")
	}
}
