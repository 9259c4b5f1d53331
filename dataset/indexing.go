package dataset

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/framerate"
)

// video is a file, which several entries may name.
type video struct {
	path   string
	stamp  stamp
	index  []byte // its binary form is a fifth of the size
	output *output
	items  []*item
}

type indexer struct {
	*Dataset
	cache   cache
	outputs sync.Map // by tensor.Format
}

func (d *Dataset) workers() int { return cmp.Or(d.Workers, runtime.GOMAXPROCS(0)) }

func (d *Dataset) indexAll(ctx context.Context, progress func(done, total int)) error {
	x := &indexer{Dataset: d, cache: cache{folder: d.Cache, track: *cmp.Or(d.Track, new(-1)), log: d.log}}
	x.cache.asStored = d.Picture().AsStored
	if d.Cache == "" {
		folder, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("there is no folder for the indexes: %w; set cache", err)
		}
		x.cache.folder = filepath.Join(folder, "streamd", "indexes")
	}
	videos := d.groupByFile()
	first := rand.IntN(len(videos)) // daemons that start together each index a part, and find the rest cached
	var taken, done atomic.Int64
	var running sync.WaitGroup
	for range d.workers() {
		running.Go(func() {
			for i := int(taken.Add(1)); i <= len(videos) && ctx.Err() == nil; i = int(taken.Add(1)) {
				x.indexVideo(ctx, videos[(first+i)%len(videos)])
				progress(int(done.Add(1)), len(videos))
			}
		})
	}
	running.Wait()
	return ctx.Err()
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
func (x *indexer) indexVideo(ctx context.Context, v *video) {
	index, err := x.index(ctx, v)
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
}

// index returns an empty one with an error.
func (x *indexer) index(ctx context.Context, v *video) (index *ingest.Index, err error) {
	index = &ingest.Index{}
	v.stamp, err = stampOf(v.path)
	if err != nil {
		return index, err
	}
	v.index = x.cache.load(v)
	if v.index != nil && index.UnmarshalBinary(v.index) == nil {
		return index, nil
	}
	source, err := x.source(v)
	if err == nil {
		index, err = source.Index(ctx)
	}
	if err != nil {
		return &ingest.Index{}, err
	}
	v.index, err = index.MarshalBinary()
	x.cache.store(v)
	return index, err
}

func (d *Dataset) source(v *video) (*ingest.Source, error) {
	options := ingest.Options{Source: v.path, Track: d.Track, Picture: d.Picture(), Log: d.log}
	if gpu, _ := d.executor.GPU(); d.usesNVDEC() {
		options.NVDEC = &ingest.NVDEC{GPU: gpu}
	}
	return ingest.New(options)
}
