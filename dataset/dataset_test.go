package dataset

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// LoadConfig returns the first dataset of a file. config_test.go sets it, since the reader imports this package.
var LoadConfig func(path string) (*Config, error)

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError + 1)
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder has videos, and the config of a dataset named d.
type folder struct {
	testing.TB
	path string
}

func newFolder(t testing.TB) folder { return folder{t, t.TempDir()} }

func (f folder) write(name string, data []byte) string {
	path := filepath.Join(f.path, name)
	must(f, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)))
	return path
}

func (f folder) add(source string, names ...string) folder {
	data, err := os.ReadFile(source)
	must(f, err)
	for _, name := range names {
		f.write(name, data)
	}
	return f
}

func (f folder) try(keys string) (*Dataset, error) {
	if !strings.Contains(keys, "manifest") {
		keys += ", files: 'v/**'"
	}
	text := fmt.Appendf(nil, "datasets: {d: {cache: cache, %s}}", strings.TrimPrefix(keys, ", "))
	cfg, err := LoadConfig(f.write("c.yaml", text))
	must(f, err)
	listing, err := List(cfg)
	must(f, err)
	executor, err := cpu.New(os.Getenv("STREAMD_CPU"))
	must(f, err)
	return Open(f.Context(), listing, executor, func(int, int) {})
}

func (f folder) open(keys string) *Loader {
	f.Helper()
	d, err := f.try(keys)
	must(f, err)
	l := d.NewLoader(nil)
	f.Cleanup(l.Close)
	return l
}

func get(t testing.TB, l *Loader, r Request) ([]byte, error) {
	message, release, err := l.Get(t.Context(), r)
	if err != nil {
		return nil, err
	}
	defer release()
	return bytes.Clone(message.Body.Data), nil
}

// bodies returns an order's batch and the rest of its epoch.
func bodies(t testing.TB, l *Loader, o Order) (all [][]byte) {
	t.Helper()
	for ; o.Batch < l.Batches(o); o.Batch++ {
		body, err := get(t, l, Request{Order: o, Every: 1, Until: l.Batches(o)})
		must(t, err)
		all = append(all, body)
	}
	return all
}

// row is a sample with its bytes.
type row struct {
	tensor.Sample
	data []byte
}

func rowsOf(t testing.TB, bodies [][]byte) (rows []row) {
	for _, body := range bodies {
		m, err := tensor.Decode(body)
		must(t, err)
		data := m.Tensors["image"].Data
		for i, s := range m.Samples {
			rows = append(rows, row{s, data[i*len(data)/len(m.Samples):][:len(data)/len(m.Samples)]})
		}
	}
	return rows
}

func epoch(t testing.TB, l *Loader) []row {
	t.Helper()
	return rowsOf(t, bodies(t, l, l.firstOrder()))
}

func (r row) String() string { return fmt.Sprint(r.Path, r.Indices) }

// numbers reads those of the frames from their corners.
func (r row) numbers() (numbers []int) {
	for frame := range slices.Chunk(r.data, len(r.data)/len(r.Indices)) {
		numbers = append(numbers, testmedia.Number(float64(frame[len(frame)/2])))
	}
	return numbers
}

const corner = "pipeline: [crop: {x: 16, y: 16, width: 16, height: 16}, resize: {width: 1, height: 1, filter: area}]"

func TestEveryClipHoldsTheFramesThatItNames(t *testing.T) {
	for n, kind := range testmedia.Recordings {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t).add(kind.Write(t), "v/"+kind.Name)
			random := rand.New(rand.NewPCG(6, uint64(n)))
			var shown []int // by reading from the start
			for _, frame := range epoch(t, f.open("workers: 1, batch_size: 200, "+corner)) {
				shown = append(shown, frame.numbers()...)
			}
			for i, number := range shown { // a palette has too few greys, and a cut or joined file starts anywhere
				want := (testmedia.RecordingFrames*2 - len(shown) + i) % testmedia.RecordingFrames
				if number != want && kind.Name != "palette.gif" {
					t.Fatalf("frame %d shows %d, want %d", i, number, want)
				}
			}
			for range 6 {
				frames, stride, step := 1+random.IntN(6), 1+random.IntN(4), 1+random.IntN(9)
				keys := fmt.Sprintf("clip: {frames: %d, stride: %d, step: %d}, ", frames, stride, step)
				keys += fmt.Sprintf("shuffle: %t, batch_size: %d, ", random.IntN(3) > 0, 1+random.IntN(5))
				rows := epoch(t, f.open(keys+corner))
				if want := (len(shown)-(frames-1)*stride-1)/step + 1; len(rows) != want {
					t.Fatalf("%s: %d clips, want %d", keys, len(rows), want)
				}
				for _, r := range rows {
					for i, number := range r.numbers() {
						if index := int(r.Index) + i*stride; r.Indices[i] != index || number != shown[index] || int(r.Index)%step != 0 {
							t.Fatalf("%s: the clip %v shows %v", keys, r, r.numbers())
						}
					}
				}
			}
		})
	}
}

func TestPartsAndRates(t *testing.T) {
	f := newFolder(t).add(testmedia.Clip(t, "a.mp4", 30, 30), "30.mp4").add(testmedia.Clip(t, "a.mkv", 6, 5), "5.mkv")
	f.add(testmedia.Clip(t, "b.mkv", 9, 30), "30.mkv")
	const jump = " -vf setpts=PTS+600/TB*floor(N/3) -fps_mode passthrough -c:v ffv1"
	f.add(testmedia.FFmpeg(t, "c.mkv", "-i "+testmedia.Clip(t, "c.mkv", 6, 5)+jump), "jump.mkv")
	for _, test := range []struct{ rows, keys, want string }{
		{"30.mp4,x,0.1,0.2", "", "[3] [4] [5]"},
		{"30.mp4,x,0.9,7", "", "[27] [28] [29]"},
		{"30.mp4\n5.mkv", "fps: 3,", "[0] [10] [20] [0] [2] [4] [5]"},
		{"30.mkv", "fps: 30, clip: {frames: 9},", "[0 1 2 3 4 5 6 7 8]"},
		{"30.mkv,x,0.0333", "fps: 15,", "[1] [3] [5] [7]"},
		{"5.mkv,x,0.4,0.8\n5.mkv,x,0.8", "fps: 10, clip: {frames: 4},", "[2 2 3 3] [4 4 5 5]"},
		{"jump.mkv", "fps: 5, clip: {frames: 2},", "[0 1] [2 3] [4 5]"},
		{"5.mkv,x,0.5", "fps: 10,", "[3] [4] [5]"},
		{"30.mp4\n5.mkv", "fps: 10, clip: {frames: 5},", "[0 3 6 9 12] [15 18 21 24 27] [0 0 1 1 2] [2 3 3 4 4]"},
		{"30.mp4,x,0.5\n5.mkv,x,0,0.3", "fps: 10, clip: {frames: 2, stride: 2, step: 1},", "[15 21] [18 24] [21 27] [0 1]"},
	} {
		f.write("m.csv", []byte(test.rows))
		var got []string
		for _, r := range epoch(t, f.open("manifest: m.csv, "+test.keys+corner)) {
			got = append(got, fmt.Sprint(r.Indices))
			if !slices.Equal(r.numbers(), r.Indices) {
				t.Errorf("%v shows %v", r, r.numbers())
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%q with %s: got %s, want %s", test.rows, test.keys, got, test.want)
		}
	}
}

func TestLayoutsOfClipsAndTiles(t *testing.T) {
	f := newFolder(t).add(testmedia.Recordings[1].Write(t), "v/a.mp4")
	const frames, side = 3, 8
	const crop, tile = "crop: {x: 70, y: 60, width: 30, height: 30}", "tile: {width: 64, height: 96, overlap: 0}"
	for _, split := range []string{crop, tile} {
		for _, more := range []string{"fuse: true", "fuse: false", "fps: 25"} {
			keys := fmt.Sprintf("%s, clip: {frames: %d, step: 40}, batch_size: 2, ", more, frames)
			keys += fmt.Sprintf("pipeline: [%s, resize: {width: %d, height: %[2]d}, layout: %%s]", split, side)
			plain := epoch(t, f.open(fmt.Sprintf(keys, "nhwc")))
			for name, layout := range map[string]string{"nhwc": "nthwc", "nchw": "ncthw", "ncthw": "ncthw", "ntchw": "ntchw"} {
				l := f.open(fmt.Sprintf(keys, name))
				all := bodies(t, l, l.firstOrder())
				m, _ := tensor.Decode(all[0])
				if m.Layout != layout || m.Tensors["image"].Shape[strings.Index(layout, "t")] != frames {
					t.Fatalf("%s gives %s %v", name, m.Layout, m.Tensors["image"].Shape)
				}
				for n, r := range rowsOf(t, all) {
					for i, want := range plain[n].data {
						at, pixel := 0, i/3
						place := map[rune][2]int{
							't': {pixel / side / side, frames}, 'h': {pixel / side % side, side}, 'w': {pixel % side, side}, 'c': {i % 3, 3},
						}
						for _, axis := range layout[1:] {
							at = at*place[axis][1] + place[axis][0]
						}
						if r.data[at] != want {
							t.Fatalf("%s with %s and %s: row %d differs at %v", name, split, more, n, place)
						}
					}
				}
			}
		}
	}
}

const augmented = "clip: {frames: 3, stride: 2}, per_video: 5, shuffle: true, batch_size: 4, " +
	"pipeline: [random_affine: {degrees: 20}, random_resized_crop: {width: 24, height: 24}, " +
	"color_jitter: {contrast: 0.3}, layout: nchw]"

func TestASeedGivesTheSameBytesAnywhereAndFromAnyBatch(t *testing.T) {
	one, two := testmedia.Recordings[1].Write(t), testmedia.Recordings[4].Write(t)
	newCopy := func() folder { return newFolder(t).add(one, "v/x/a.mp4", "v/y/b.mp4").add(two, "v/y/c.ts") }
	first := newCopy().open("workers: 1, " + augmented)
	second := newCopy().open("workers: 7, prefetch_mib: 1, " + augmented)
	if first.Parts != second.Parts {
		t.Errorf("copies have the fingerprints %v and %v", first.Parts, second.Parts)
	}
	seen := map[string]bool{}
	for _, o := range []Order{
		{WorldSize: 1, BatchSize: 4},
		{Epoch: 1, WorldSize: 1, BatchSize: 4},
		{Seed: 1, WorldSize: 1, BatchSize: 4},
		{Rank: 1, WorldSize: 2, BatchSize: 3},
	} {
		whole := bodies(t, first, o)
		for o.Batch = range whole {
			if !slices.EqualFunc(bodies(t, second, o), whole[o.Batch:], bytes.Equal) {
				t.Errorf("from %+v on, the batches differ", o)
			}
		}
		starts := map[string]bool{}
		for _, r := range rowsOf(t, whole) {
			if draw := fmt.Sprint(r.Drawn); o.WorldSize == 1 && seen[draw] || starts[r.String()] {
				t.Errorf("%+v repeats a draw or a start: %v", o, r)
			}
			seen[fmt.Sprint(r.Drawn)], starts[r.String()] = true, true
		}
	}
}

func TestAClipHasOneDraw(t *testing.T) {
	still := testmedia.FFmpeg(t, "a.mkv", "-f lavfi -i testsrc2=s=64x48:d=0.04,loop=11:1 -c:v ffv1")
	l := newFolder(t).add(still, "v/a.mkv").open("clip: {frames: 3}, pipeline: [random_affine: {degrees: 40}]")
	for _, r := range epoch(t, l) {
		if frame := r.data[:len(r.data)/3]; !bytes.Equal(r.data, bytes.Repeat(frame, 3)) {
			t.Errorf("the frames of %v differ", r)
		}
	}
}

func TestTheFingerprintFollowsWhatDecidesTheBytes(t *testing.T) {
	clip := testmedia.Clip(t, "a.mp4", 20, 10)
	f := newFolder(t).add(clip, "v/x/a.mp4")
	const regions = "pipeline: [regions: {a: {x: %d, y: 0, width: 4, height: 4}}]"
	seen := map[string]string{}
	note := func(change, keys string) {
		sum := f.open(keys).Parts.Sum()
		if seen[sum] != "" {
			t.Errorf("%s has the fingerprint of %s", change, seen[sum])
		}
		seen[sum] = change
	}
	for _, keys := range []string{
		"seed: 0", "seed: 1", "fps: 5", "clip: {frames: 2}", "clip: {frames: 2, step: 1}", "per_video: 2",
		"batch_size: 2", "drop_last: true", "remainder: drop",
		"shuffle: true", "fuse: false", "pixel_aspect: '2:1'", "classes: [w, x]",
		"pipeline: yolo", "pipeline: yolo_uint8", fmt.Sprintf(regions, 0), fmt.Sprintf(regions, 1),
		"pipeline: [random_affine: {degrees: 1}]", "pipeline: [random_affine: {degrees: 1, fill: 1}]",
	} {
		note(keys, keys)
	}
	const writtenOut = "pipeline: [yuv_to_rgb, letterbox: {width: 640, height: 640}, layout: nchw]"
	if sum := f.open("workers: 3, transport: inline, " + writtenOut).Parts.Sum(); seen[sum] != "pipeline: yolo_uint8" {
		t.Error("a preset that is written out has another fingerprint")
	}
	t.Setenv("STREAMD_CPU", "reference")
	note("the CPU level", "")
	f.add(clip, "v/x/b.mp4")
	note("another file", "")
	brighter := testmedia.FFmpeg(t, "b.mp4", "-f lavfi -i "+testmedia.Numbered(20, 10)+",hue=s=0:b=1"+testmedia.H264)
	f.add(brighter, "v/x/b.mp4")
	note("other content", "")
}

func TestTheCacheIsUsedUntilAFileChanges(t *testing.T) {
	f := newFolder(t).add(testmedia.Clip(t, "a.mp4", 20, 10), "v/a.mp4")
	want := f.open("").Parts
	cached, _ := filepath.Glob(filepath.Join(f.path, "cache/*/*"))
	sound, err := os.ReadFile(cached[0])
	must(t, err)
	past := time.Unix(1e9, 0)
	must(t, os.Chtimes(cached[0], past, past))
	f.open("")
	if info, _ := os.Stat(cached[0]); !info.ModTime().Equal(past) {
		t.Error("the file was indexed again")
	}
	flipped := bytes.Clone(sound)
	flipped[len(flipped)-9] ^= 2
	outdated := bytes.Replace(sound, fmt.Append(nil, "index ", cacheVersion), []byte("index 0"), 1)
	for _, spoiled := range [][]byte{nil, sound[:len(sound)-1], flipped, outdated} {
		must(t, os.WriteFile(cached[0], spoiled, 0o600))
		got := f.open("").Parts
		if mended, _ := os.ReadFile(cached[0]); got != want || !bytes.Equal(mended, sound) {
			t.Errorf("a spoiled index of %d bytes was not made again", len(spoiled))
		}
	}

	running, video := f.open(""), filepath.Join(f.path, "v/a.mp4")
	before, _ := os.Stat(video)
	data, _ := os.ReadFile(video)
	data[bytes.Index(data, []byte("x264 - core"))] = 'y'
	f.write("v/a.mp4", data)
	_, err = get(t, running, Request{Order: running.firstOrder()})
	if !strings.Contains(fmt.Sprint(err), "v/a.mp4: the file has changed") {
		t.Errorf("got %v", err)
	}
	must(t, os.Chtimes(video, before.ModTime(), before.ModTime()))
	if f.open("").Parts == want {
		t.Error("a change that keeps the size and the time was missed")
	}

	must(t, os.RemoveAll(filepath.Join(f.path, "cache")))
	f.write("cache", nil)
	if f.open("").Samples() != 20 {
		t.Error("it needs its cache")
	}
}

func TestAManifestWithNoneOfItsVideosAsksForItsRoot(t *testing.T) {
	f := newFolder(t).add(testmedia.Clip(t, "a.ts", 20, 10), "videos/a.ts")
	f.write("m.csv", []byte("a.ts\ngone.ts"))
	const advice = "root: videos}\n"
	for _, keys := range []string{"manifest: m.csv", "manifest: m.csv, on_error: skip"} {
		_, err := f.try(keys)
		if text := fmt.Sprint(err); !strings.Contains(text, advice) || !strings.Contains(text, "m.csv:1: a.ts: no such") {
			t.Errorf("with %s, got %v", keys, err)
		}
	}
	_, err := f.try("manifest: {file: m.csv, root: videos}")
	if text := fmt.Sprint(err); strings.Contains(text, advice) || !strings.Contains(text, "1 of 2 videos") {
		t.Errorf("with the right root, got %v", err)
	}
}

func TestBadVideosAreNamedAtTheStart(t *testing.T) {
	clip := testmedia.Clip(t, "a.ts", 20, 10)
	data, _ := os.ReadFile(clip)
	f := newFolder(t).add(clip, "a.ts").add(testmedia.FFmpeg(t, "s.mp4", "-f lavfi -i testsrc2=s=16x16:d=1"), "small.mp4")
	f.write("cut.ts", data[:len(data)-100])
	f.write("text.mp4", []byte("not a video"))
	f.write("empty.mp4/inside", nil)
	f.write("m.csv", []byte("path,start\na.ts\ncut.ts\ntext.mp4\nempty.mp4\ngone.mp4\nsmall.mp4\na.ts,2.5\na.ts,1.9"))
	keys := "manifest: m.csv, clip: {frames: 2}, " + corner
	_, err := f.try(keys)
	for _, want := range []string{
		"6 of 8 videos",
		"m.csv:3: cut.ts: the file is damaged or cut short",
		"m.csv:4: text.mp4: ",
		"m.csv:5: empty.mp4: it is not a regular file",
		"m.csv:6: gone.mp4: no such file",
		"m.csv:7: small.mp4: ",
		"m.csv:8: a.ts: it starts at 2.5 s, and the video's last frame is at 1.9 s",
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
	if l := f.open(keys + ", on_error: skip"); l.Skipped != 6 || l.Short != 1 || len(epoch(t, l)) != 10 {
		t.Errorf("%d were skipped and %d short, leaving %d samples", l.Skipped, l.Short, l.Samples())
	}

	f.write("m.csv", []byte("a.ts\nsmall.mp4"))
	for keys, want := range map[string]string{
		"batch_size: 2":      "a.ts gives uint8[1,48,64,3] nhwc and small.mp4 gives uint8[1,16,16,3] nhwc",
		"clip: {frames: 26}": "no video is as long as a clip, which spans 26 frames",
		"decoder: nvdec":     "needs a GPU",
	} {
		if _, err := f.try("manifest: m.csv, " + keys); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
	if rows := epoch(t, f.open("manifest: m.csv")); len(rows[0].data) != 48*64*3 || len(rows[20].data) != 16*16*3 {
		t.Error("batches of one do not keep each video's size")
	}
}

func TestDamageThatOnlyDecodingFindsFailsOrIsSkipped(t *testing.T) {
	path := testmedia.Recordings[0].Write(t)
	f := newFolder(t).add(path, "v/good.mp4")
	bad := testmedia.Recordings[0].Write(t)
	testmedia.SpoilSlice(t, bad, 26)
	f.add(bad, "v/bad.mp4")
	keys := "clip: {frames: 2}, shuffle: true, batch_size: 50, " + corner
	failing := f.open(keys)
	_, err := get(t, failing, Request{Order: failing.firstOrder()})
	if !strings.Contains(fmt.Sprint(err), "v/bad.mp4: the file is damaged") {
		t.Errorf("got %v", err)
	}

	one := f.open(keys + ", on_error: skip, workers: 1")
	many := f.open(keys + ", on_error: skip, workers: 5")
	skipped := 0
	for rank := range 2 {
		o := Order{Rank: rank, WorldSize: 2, BatchSize: 4}
		all := bodies(t, one, o)
		if len(all) != 7 || !slices.EqualFunc(all, bodies(t, many, o), bytes.Equal) {
			t.Errorf("rank %d has %d batches, or they vary", rank, len(all))
		}
		for _, r := range rowsOf(t, all) {
			if r.Padding {
				skipped++
			}
			standsIn := strings.HasPrefix(r.Skipped, "v/bad.mp4: the file is damaged")
			if !slices.Equal(r.numbers(), r.Indices) || r.Padding != standsIn {
				t.Errorf("%+v shows %v", r.Sample, r.numbers())
			}
		}
	}
	if skipped == 0 || skipped > 6 || one.SkippedSamples() != int64(skipped) {
		t.Errorf("%d were skipped, and %d counted", skipped, one.SkippedSamples())
	}
	must(t, os.RemoveAll(filepath.Join(f.path, "v")))
	_, err = get(t, one, Request{Order: Order{WorldSize: 1, BatchSize: 1}})
	if !strings.Contains(fmt.Sprint(err), "nor can 54 other samples") {
		t.Errorf("with every file gone, got %v", err)
	}
}
