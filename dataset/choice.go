package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"github.com/streamd-io/streamd/dataset/storage"
	"github.com/streamd-io/streamd/ingest"
)

const maxReadFrames = 4096 // as in a clip

// Choice asks for a batch of the caller's own making: samples by their numbers, or some frames of one video.
type Choice struct {
	Samples []int `json:"samples"`
	Seeds   []int `json:"seeds"` // that each of those draws from, in the place of the order's

	Path    string    `json:"path"`
	Indices []int     `json:"indices"`
	Seconds []float64 `json:"seconds"`
}

func (c *Choice) namesSamples() bool { return c.Samples != nil || c.Seeds != nil }

func (c *Choice) namesFrames() bool { return c.Path != "" || c.Indices != nil || c.Seconds != nil }

// Choose returns the request for a choice, which draws from an order's seed and epoch. Nothing is made ahead of it.
func (l *Loader) Choose(o Order, c *Choice) (r Request, err error) {
	r.Order = Order{Epoch: o.Epoch, Seed: o.Seed, WorldSize: 1, BatchSize: max(len(c.Samples), 1)}
	switch {
	case c.namesSamples() && c.namesFrames():
		err = errors.New("give either samples, or a path with indices or seconds")
	case c.namesFrames():
		r.picks, err = l.pickFrames(c)
	default:
		r.picks, err = l.pickSamples(c)
	}
	if err == nil {
		err = cmp.Or(l.Check(r.Order), l.checkPicks(r.picks))
	}
	r.choice = digest(c)
	return r, err
}

// largestBatch returns how many samples fit into one.
func (d *Dataset) largestBatch() int {
	return sort.Search(maxBatchRows, func(n int) bool { return d.Check(Order{WorldSize: 1, BatchSize: n + 1}) != nil })
}

func (d *Dataset) pickSamples(c *Choice) ([]pick, error) {
	if len(c.Samples) < 1 || len(c.Samples) > maxBatchRows {
		return nil, fmt.Errorf("samples must list from 1 to %d, not %d", maxBatchRows, len(c.Samples))
	}
	if c.Seeds != nil && len(c.Seeds) != len(c.Samples) {
		return nil, fmt.Errorf("seeds must have one for each of the %d samples, not %d", len(c.Samples), len(c.Seeds))
	}
	picks := make([]pick, len(c.Samples))
	for i, sample := range c.Samples {
		if sample < 0 || sample >= d.Samples() {
			return nil, fmt.Errorf("the samples are numbered from 0 to %d, so there is no sample %d", d.Samples()-1, sample)
		}
		picks[i].sample = sample
	}
	for i, seed := range c.Seeds {
		if seed < 0 || seed > maxSeed {
			return nil, fmt.Errorf("a seed must be from 0 to %d, not %d", maxSeed, seed)
		}
		picks[i].seed = &seed
	}
	return picks, nil
}

func (l *Loader) pickFrames(c *Choice) ([]pick, error) {
	count := len(c.Indices) + len(c.Seconds)
	switch {
	case c.Path == "" || (c.Indices == nil) == (c.Seconds == nil):
		return nil, errors.New("give a path, and either indices or seconds")
	case count < 1 || count > maxReadFrames:
		return nil, fmt.Errorf("a clip has from 1 to %d frames, not %d", maxReadFrames, count)
	}
	it, err := l.itemAt(c.Path)
	if err != nil {
		return nil, err
	}
	indices, err := framesOf(it, c)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", it.Name, err)
	}
	return []pick{{sample: max(it.end-1, 0), item: it, indices: indices}}, nil
}

func (l *Loader) itemAt(path string) (*item, error) {
	items, public := l.itemsByPath(), storage.Public(path)
	switch it := cmp.Or(items[path], items[public], items[filepath.Clean(public)]); it {
	case nil:
		return nil, fmt.Errorf("the dataset has no video %.300q; name one as its samples do, such as %.300q",
			public, l.items[0].Name)
	case severalItems:
		return nil, fmt.Errorf("several videos have the name %.300q; give the whole URL, as the manifest has it", public)
	default:
		return it, nil
	}
}

// severalItems stands for videos that have one name, as URLs do that differ only in their query.
var severalItems = &item{}

// groupByPath finds a video's first usable entry by its name, and by its absolute path or its URL.
func (d *Dataset) groupByPath() map[string]*item {
	items := map[string]*item{}
	for i := range slices.Backward(d.items) {
		it := &d.items[i]
		for _, path := range []string{it.Path, storage.Public(it.Path), it.Name} {
			switch other := items[path]; {
			case other != nil && other.video != it.video:
				items[path] = severalItems
			case other == nil || it.err == nil:
				items[path] = it
			}
		}
	}
	return items
}

// framesOf counts in the whole video, whatever fps, start and end say.
func framesOf(it *item, c *Choice) ([]int, error) {
	if it.err != nil {
		return nil, it.err
	}
	index := &ingest.Index{}
	if err := index.UnmarshalBinary(it.video.index); err != nil {
		return nil, err
	}
	played := index.Played()
	if c.Seconds != nil {
		return shownAt(played, c.Seconds)
	}
	for _, index := range c.Indices {
		if index < 0 || index >= len(played) {
			return nil, fmt.Errorf("its frames are numbered from 0 to %d, so there is no frame %d", len(played)-1, index)
		}
	}
	return c.Indices, nil
}

// shownAt returns the frame that is shown at each time. The last is shown for as long as the one before it.
func shownAt(played []time.Duration, seconds []float64) ([]int, error) {
	const tolerance = 1e-6 // a thirtieth of a second is exact in neither a float nor nanoseconds
	last := len(played) - 1
	end := (2*played[last] - played[max(last-1, 0)]).Seconds()
	indices := make([]int, len(seconds))
	for k, at := range seconds {
		if at < 0 || at > end+tolerance {
			return nil, fmt.Errorf("it plays from 0 to %.3f s, so there is no frame at %g s", end, at)
		}
		indices[k] = sort.Search(len(played), func(i int) bool { return played[i].Seconds() > at+tolerance }) - 1
	}
	return indices, nil
}
