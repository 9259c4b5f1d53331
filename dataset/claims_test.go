package dataset

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/testmedia"
)

// countingExecutor counts the frames that go through it.
type countingExecutor struct {
	plan.Executor
	frames  atomic.Int64
	onFrame func()
}

func (e *countingExecutor) Chain(steps int) ([]plan.Link, int) {
	links, depth := e.Executor.Chain(steps)
	return append(links, func(*plan.Job) error {
		e.frames.Add(1)
		e.onFrame()
		return nil
	}), depth
}

func (f folder) openCounting(keys string, onFrame func()) (*Loader, *countingExecutor) {
	d, err := f.try(keys)
	must(f, err)
	counter := &countingExecutor{Executor: d.executor, onFrame: onFrame}
	d.executor = counter
	l := d.NewLoader(nil)
	f.Cleanup(l.Close)
	return l, counter
}

func copies(t testing.TB, count int) folder {
	f, clip := newFolder(t), testmedia.Clip(t, "a.mp4", 20, 10)
	for i := range count {
		f.add(clip, fmt.Sprintf("v/%02d.mp4", i))
	}
	return f
}

// Neighbouring clips share frames, so a video that is read in two goes has some of them converted twice.
const tenClips = "clip: {frames: 8}, per_video: 10, "

func TestAVideosClipsShareOneDecodingWhateverTheBatchesAndRanks(t *testing.T) {
	t.Parallel()
	const videos, frames = 12, 20
	const crops = "pipeline: [resize: {width: 24, height: 16}, three_crop: {width: 16, height: 16}, layout: nchw]"
	f := copies(t, videos)
	want := map[string][]byte{}
	for _, r := range epoch(t, f.open(tenClips+"shuffle: true, place: even, batch_size: 16, "+crops)) {
		want[fmt.Sprint(*r.Row, *r.View, r)] = r.data
	}
	for _, test := range []struct{ batchSize, workers, ranks int }{
		{1, 1, 1}, {1, 3, 1}, {4, 2, 1}, {32, 2, 1}, {3, 2, 4},
	} {
		got, converted := map[string][]byte{}, 0
		for rank := range test.ranks {
			l, counter := f.openCounting(fmt.Sprintf("%sworkers: %d, %s", tenClips, test.workers, crops), func() {})
			o := Order{Rank: rank, WorldSize: test.ranks, BatchSize: test.batchSize}
			for i, r := range rowsOf(t, bodies(t, l, o)) {
				if r.Path != fmt.Sprintf("v/%02d.mp4", *r.Row) || test.ranks == 1 && (*r.Row != i/30 || *r.View != i%30) {
					t.Fatalf("%+v: row %d is view %d of video %d, %s", test, i, *r.View, *r.Row, r.Path)
				}
				got[fmt.Sprint(*r.Row, *r.View, r)] = r.data
			}
			converted += int(counter.frames.Load())
		}
		if converted != videos*frames {
			t.Errorf("%+v: %d frames were converted, want %d", test, converted, videos*frames)
		}
		if len(got) != videos*30 || !maps.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%+v: the %d views differ from those that are made one by one", test, len(got))
		}
	}
}

func TestWorkersAreBusyOnDifferentVideos(t *testing.T) {
	t.Parallel()
	const workers = 3
	var arrived atomic.Int64
	together := make(chan struct{})
	l, counter := copies(t, workers).openCounting(fmt.Sprintf("%sworkers: %d", tenClips, workers), func() {
		if arrived.Add(1) == workers {
			close(together)
		}
		<-together
	})
	epoch(t, l)
	if got := counter.frames.Load(); got != workers*20 {
		t.Errorf("%d frames were converted", got)
	}
}

func TestASmallBudgetPartsAVideoAndChangesNoByte(t *testing.T) {
	t.Parallel()
	f := copies(t, 2)
	const keys = tenClips + "workers: 2, pipeline: [resize: {width: 80, height: 80}, random_affine: {degrees: 9}]"
	var l *Loader
	var most atomic.Int64
	l, _ = f.openCounting(keys+", prefetch_mib: 1", func() {
		l.locked(func() { most.Store(max(most.Load(), int64(l.used))) })
	})
	if !slices.EqualFunc(bodies(t, l, l.firstOrder()), bodies(t, f.open(keys), l.firstOrder()), bytes.Equal) {
		t.Error("the batches differ")
	}
	if run := l.runLength(l.firstOrder()); most.Load() > 1<<20 || run != 3 {
		t.Errorf("%d bytes were in use, and runs have %d clips", most.Load(), run)
	}
}

func TestDamageFailsOnlyTheClipsThatItReaches(t *testing.T) {
	t.Parallel()
	bad := testmedia.Recordings[0].Write(t)
	testmedia.SpoilSlice(t, bad, 26)
	f := newFolder(t).add(bad, "v/bad.mp4")
	const keys = "clip: {frames: 2}, per_video: 10, place: even, on_error: skip, batch_size: 3, " + corner
	outcomes := func(keys string) (all []string) {
		for _, r := range epoch(t, f.open(keys)) {
			all = append(all, fmt.Sprint(r.Padding, r.Indices, r.numbers()))
		}
		return slices.Sorted(slices.Values(all))
	}
	together, alone := outcomes(keys), outcomes(keys+", shuffle: true")
	hasBoth := strings.HasPrefix(together[0], "false") && strings.HasPrefix(together[9], "true")
	if !slices.Equal(together, alone) || !hasBoth {
		t.Errorf("got %q, and one by one %q", together, alone)
	}
}
