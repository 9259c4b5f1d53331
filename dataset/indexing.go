package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamd-io/streamd/dataset/storage"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/framerate"
)

// video is a file, which several entries may name.
type video struct {
	path   string // with its secrets, if it is a URL
	file   *storage.File
	index  []byte // its binary form is a fifth of the size
	output *output
	items  []*item
}

type indexer struct {
	*Dataset
	cache   *cache
	outputs sync.Map // by tensor.Format
}

func (d *Dataset) indexAll(ctx context.Context, progress func(done, total int)) error {
	cache, err := d.indexCache()
	if err != nil {
		return err
	}
	x := &indexer{Dataset: d, cache: cache}
	videos := d.groupByFile()
	d.isRemote = slices.ContainsFunc(videos, func(v *video) bool { return storage.IsURL(v.path) })
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	first := rand.IntN(len(videos)) // daemons that start together each index a part, and find the rest cached
	var taken, done atomic.Int64
	var running sync.WaitGroup
	for range d.workers() {
		running.Go(func() {
			for i := int(taken.Add(1)); i <= len(videos) && ctx.Err() == nil; i = int(taken.Add(1)) {
				if err := x.indexVideo(ctx, videos[(first+i)%len(videos)]); err != nil {
					stop(err)
				}
				progress(int(done.Add(1)), len(videos))
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

func (d *Dataset) groupByFile() (videos []*video) {
	byPath := map[string]*video{}
	for i := range d.items {
		it := &d.items[i]
		if byPath[it.Path] == nil {
			byPath[it.Path] = &video{path: it.Path}
			videos = append(videos, byPath[it.Path])
		}
		it.video = byPath[it.Path]
		it.video.items = append(it.video.items, it)
	}
	return videos
}

// indexVideo finds how many samples each entry of a video has, or why it has none.
// It returns a failure that another start may not have: to skip for that would make ranks disagree.
func (x *indexer) indexVideo(ctx context.Context, v *video) error {
	index, err := x.index(ctx, v)
	if errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrChanged) {
		return x.withName(v.items[0], err)
	}
	if err == nil {
		v.output, err = x.outputFor(index.Format())
	}
	played := index.Played()
	for _, it := range v.items {
		if err != nil {
			it.err = err
			continue
		}
		it.starts = x.startsOn(new(newTimeline(&x.Sampling, it.Entry, played)))
		if last := played[len(played)-1]; it.Start > framerate.Latest(last) {
			it.err = fmt.Errorf("it starts at %g s, and the video's last frame is at %g s; %s",
				it.Start.Seconds(), last.Seconds(), "count from the start of this file")
		}
	}
	v.items = nil
	return nil
}

// index returns an empty one with an error.
func (x *indexer) index(ctx context.Context, v *video) (index *ingest.Index, err error) {
	index = &ingest.Index{}
	v.file, err = x.Store.Stat(ctx, v.path)
	if err != nil {
		return index, err
	}
	v.index = x.cache.Load(v.file)
	if v.index != nil && index.UnmarshalBinary(v.index) == nil {
		return index, nil
	}
	source, reader, err := x.source(ctx, v, nil)
	defer reader.Close()
	if reader != nil {
		reader.ExpectAll()
	}
	if err == nil {
		index, err = source.Index(ctx)
	}
	if err := cmp.Or(reader.Err(), err); err != nil {
		return &ingest.Index{}, err
	}
	v.index, err = index.MarshalBinary()
	x.cache.Store(v.file, v.index)
	return index, err
}
