package dataset

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func (s *served) rows(request string) []row {
	s.t.Helper()
	body, release := s.read(s.ask("p.datasets.d", request))
	defer release()
	return rowsOf(s.t, [][]byte{slices.Clone(body)})
}

func TestChosenSamplesAreThoseOfTheEpoch(t *testing.T) {
	t.Parallel()
	f := newFolder(t).add(testmedia.Clip(t, "a.mp4", 20, 10), "v/a.mp4", "v/b.mp4")
	const five = "clip: {frames: 3}, per_video: 5"
	for _, keys := range []string{"clip: {frames: 4}", five, five + ", place: random"} {
		l := f.open(keys + ", pipeline: [random_affine: {degrees: 30}]")
		epochOf := func(seed int) []row {
			return rowsOf(t, bodies(t, l, Order{Epoch: 2, Seed: seed, WorldSize: 1, BatchSize: 3}))
		}
		a, b, s := epochOf(7), epochOf(8), serve(t, l.Dataset, t.TempDir())
		for request, want := range map[string][]row{
			`"samples": [9, 0, 1, 6, 5, 5, 2], "seed": 7`: {a[9], a[0], a[1], a[6], a[5], a[5], a[2]},
			`"samples": [3, 3, 4], "seeds": [7, 8, 8]`:    {a[3], b[3], b[4]},
		} {
			if got := s.rows(`{"epoch": 2, ` + request + `}`); !reflect.DeepEqual(got, want) {
				t.Errorf("%s with %s: got %v, want %v", request, keys, got, want)
			}
		}
	}
}

func TestAnyFramesOfAVideoAreRead(t *testing.T) {
	t.Parallel()
	f := newFolder(t).add(testmedia.Clip(t, "a.mp4", 30, 30), "a.mp4", "b.mp4")
	f.write("m.csv", []byte("a.mp4,x,9\na.mp4,y,0.5\nb.mp4,z,0.9"))
	absolute, _ := json.Marshal(filepath.Join(f.path, "b.mp4"))
	for _, keys := range []string{"", "fps: 10, clip: {frames: 2}, "} {
		d, err := f.try("manifest: m.csv, on_error: skip, " + keys + corner)
		must(t, err)
		s := serve(t, d, t.TempDir())
		for request, want := range map[string]string{
			`"path": "a.mp4", "indices": [0, 29, 4, 4, 0]`:                      "a.mp4[0 29 4 4 0]y",
			`"path": "./b.mp4", "indices": [7]`:                                 "b.mp4[7]z",
			`"seconds": [1, 0.0333, 0.1, 0.99, 0], "path": ` + string(absolute): "b.mp4[29 0 3 29 0]z",
		} {
			got := s.rows("{" + request + "}")[0]
			if got.String()+got.Class != want || !slices.Equal(got.numbers(), got.Indices) {
				t.Errorf("%s with %q: %v of class %s shows %v", request, keys, got, got.Class, got.numbers())
			}
		}
		testnats.Eventually(t, "the budget is given back", func() bool {
			used, live, readers := s.usage()
			return used == 0 && live+readers == 0
		})
	}
}

func TestURLsThatDifferInTheirQueryAreToldApart(t *testing.T) {
	const name = "https://videos.example/get"
	d := &Dataset{}
	for _, query := range []string{"?id=1", "?id=2"} {
		d.items = append(d.items, item{Entry: &catalog.Entry{Name: name, Path: name + query}, video: &video{}})
	}
	l := &Loader{Dataset: d, itemsByPath: d.groupByPath}
	if it, err := l.itemAt(name + "?id=2"); it != &d.items[1] {
		t.Errorf("got %v and %v", it, err)
	}
	for _, path := range []string{name, name + "?id=secret"} {
		_, err := l.itemAt(path)
		if got := fmt.Sprint(err); !strings.Contains(got, "several videos") || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func many(count int) string { return "[0" + strings.Repeat(",0", count-1) + "]" }

var badChoices = map[string]string{
	`{"samples": []}`:                                     "samples must list from 1 to 4096, not 0",
	`{"samples": ` + many(4097) + `}`:                     "samples must list from 1 to 4096, not 4097",
	`{"samples": ` + many(400) + `}`:                      "over the limit",
	`{"samples": [0, 20]}`:                                "numbered from 0 to 19, so there is no sample 20",
	`{"samples": [-1]}`:                                   "there is no sample -1",
	`{"samples": [1], "epoch": -1}`:                       "epoch and seed",
	`{"samples": [1], "seeds": [1, 2]}`:                   "one for each of the 1 samples, not 2",
	`{"samples": [1], "seeds": [-1]}`:                     "a seed must be",
	`{"samples": [1], "path": "v/a.mp4"}`:                 "either samples, or a path",
	`{"indices": [1]}`:                                    "give a path, and",
	`{"path": "v/a.mp4"}`:                                 "either indices or seconds",
	`{"path": "v/a.mp4", "indices": [1], "seconds": [1]}`: "either indices or seconds",
	`{"path": "v/a.mp4", "indices": []}`:                  "from 1 to 4096 frames, not 0",
	`{"path": "v/a.mp4", "indices": ` + many(400) + `}`:   "over the limit",
	`{"path": "v/a.mp4", "indices": [20]}`:                "v/a.mp4: its frames are numbered from 0 to 19",
	`{"path": "v/a.mp4", "indices": [-1]}`:                "there is no frame -1",
	`{"path": "v/a.mp4", "seconds": [2.1]}`:               "it plays from 0 to 2.000 s, so there is no frame at 2.1 s",
	`{"path": "v/a.mp4", "seconds": [-0.1]}`:              "no frame at -0.1 s",
	`{"path": "v/bad.mp4", "indices": [0]}`:               "v/bad.mp4: ",
	`{"path": "v/../other.mp4", "indices": [0]}`:          `no video "v/../other.mp4"; name one as its samples do`,
}

func choosable(t testing.TB) *Loader {
	f := newFolder(t).add(testmedia.Clip(t, "a.mp4", 20, 10), "v/a.mp4", "other.mp4")
	f.write("v/bad.mp4", []byte("no video"))
	return f.open("on_error: skip, pipeline: [resize: {width: 1024, height: 1024}]")
}

func TestBadChoicesAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	s := serve(t, choosable(t).Dataset, t.TempDir())
	for request, want := range badChoices {
		reply := s.ask("p.datasets.d", request)
		got := fmt.Sprint(wire.Refusal(reply))
		if reply.Header.Get(headerCode) != codeRequest || !strings.Contains(got, want) {
			t.Errorf("%.60s: got %s", request, got)
		}
	}
	if got := s.info("")["max_batch_size"]; got != 341.0 { // of 3 MiB, in 1 GiB
		t.Errorf("a batch may have %v samples", got)
	}
}

func FuzzChoice(f *testing.F) {
	for request := range badChoices {
		f.Add(request)
	}
	f.Add(`{"samples": [19, 0], "seeds": [1, 2]}`)
	f.Add(`{"path": "v/a.mp4", "seconds": [0, 1.95]}`)
	l := choosable(f)
	f.Fuzz(func(t *testing.T, text string) {
		r, errParse := (&service{config: l.Config}).parse([]byte(text))
		wanted, err := r.resolve(l)
		if errParse != nil || err != nil {
			return
		}
		for _, p := range wanted.picks {
			numbers := p.indices
			if p.item == nil {
				numbers = []int{p.sample}
			}
			if slices.Min(numbers) < 0 || slices.Max(numbers) >= 20 {
				t.Fatal(numbers)
			}
		}
	})
}
