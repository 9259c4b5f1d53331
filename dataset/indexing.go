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
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// video is a file, which several entries may name.
type video struct {
	path  string
	stamp stamp
	index []byte // its binary form is a fifth of the size
	bound *outline
	items []*item
}

// outline is what the pipeline makes of frames of one size.
type outline struct {
	shape
	region string // the longest name
	drawn  []map[string]any
}

type indexer struct {
	*Dataset
	cache    cache
	outlines sync.Map // by tensor.Format
}

func (d *Dataset) workers() int { return cmp.Or(d.Workers, runtime.GOMAXPROCS(0)) }

func (d *Dataset) indexAll(ctx context.Context, progress func(done, total int)) error {
	x := &indexer{Dataset: d, cache: cache{folder: d.Cache, track: *cmp.Or(d.Track, new(-1)), log: d.log}}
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
				x.survey(ctx, videos[(first+i)%len(videos)])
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
		if it.video = byPath[it.Path]; it.video == nil {
			it.video = &video{path: it.Path}
			byPath[it.Path], videos = it.video, append(videos, it.video)
		}
		it.video.items = append(it.video.items, it)
	}
	return videos
}

// survey finds how many samples each entry of a video has, or why it has none.
func (x *indexer) survey(ctx context.Context, v *video) {
	index, err := x.index(ctx, v)
	if err == nil {
		v.bound, err = x.outline(index.Format())
	}
	played := index.Played()
	for _, it := range v.items {
		if it.err = err; err != nil {
			continue
		}
		r := newReel(&x.Sampling, it.Entry, played)
		if it.starts = max(r.length-x.span()+1, 0); it.Start > framerate.Latest(played[len(played)-1]) {
			it.err = fmt.Errorf("it starts at %g s, and the video's last frame is at %g s; count from the start of this file",
				it.Start.Seconds(), played[len(played)-1].Seconds())
		}
	}
	v.items = nil
}

// index returns an empty one with an error.
func (x *indexer) index(ctx context.Context, v *video) (index *ingest.Index, err error) {
	index = &ingest.Index{}
	if v.stamp, err = stampOf(v.path); err != nil {
		return index, err
	}
	if v.index = x.cache.load(v); v.index != nil && index.UnmarshalBinary(v.index) == nil {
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
	options := ingest.Options{Source: v.path, Track: d.Track, Log: d.log}
	if gpu, _ := d.executor.GPU(); d.usesNVDEC() {
		options.NVDEC = &ingest.NVDEC{GPU: gpu}
	}
	return ingest.New(options)
}

func (x *indexer) outline(format tensor.Format) (*outline, error) {
	if known, is := x.outlines.Load(format); is {
		return known.(*outline), nil
	}
	standIn := format
	standIn.Model, standIn.Depth = tensor.YUV, 8
	bound, err := x.Pipeline.Bind(stages.Binding{Format: standIn, Fuse: x.Fuse})
	if err == nil {
		err = x.checkSize(1, len(bound.Rows), bound.Output().Bytes())
	}
	if err != nil {
		return nil, err
	}
	o := &outline{shape: shapeOf(bound), drawn: bound.Rows[0].Drawn}
	for _, row := range bound.Rows {
		o.region = longer(o.region, row.Region)
	}
	x.outlines.Store(format, o)
	return o, nil
}
