package dataset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

const maxStandIns = 64

// ErrDevice marks a failure that is the daemon's and not the video's, so another daemon may not have it.
var ErrDevice = errors.New("the device fails")

// worker makes samples, on one goroutine.
type worker struct {
	*Dataset
	open       []*openVideo // the latest used is last
	converters []converter  // by output
	cached     *cacheReader
	nvdec      *ingest.NVDEC // if it decodes on a GPU
}

// slot is a pick with its place in a batch.
type slot struct {
	pick
	order  Order
	memory [][]byte // by output
	made   *sample
}

// sample is one that has been made.
type sample struct {
	rows  []tensor.Sample // of the first part
	parts []part          // by output
	// skipped is why another stands in its place. Its rows have only the end of that, which may be a URL's secret.
	skipped error
}

func (d *Dataset) newWorker() *worker {
	w := &worker{Dataset: d, cached: d.newCacheReader()}
	if gpu, _ := d.executor.GPU(); d.usesNVDEC() {
		w.nvdec = &ingest.NVDEC{GPU: gpu}
	}
	for range d.Outputs {
		w.converters = append(w.converters, converter{executor: d.executor, fuse: d.Fuse})
	}
	return w
}

func (w *worker) close() {
	w.cached.close()
	for _, o := range w.open {
		o.Close()
	}
	w.nvdec.Close()
	for i := range w.converters {
		w.converters[i].freeScratch()
	}
}

// locate returns the item that a pick is cut from, and which of its samples it is.
func (d *Dataset) locate(p pick) (it *item, ordinal int) {
	if p.item != nil {
		return p.item, 0
	}
	return d.find(p.sample)
}

// makeOrSkip makes one sample. One that is skipped gives way to another, which is the same on any daemon.
func (w *worker) makeOrSkip(ctx context.Context, s slot) error {
	cause := w.makeSamples(ctx, s)
	if cause == nil || w.OnError != "skip" || s.item != nil {
		return cause
	}
	standIns := newPermutation(w.Samples(), "stand-in", s.order.Seed, s.order.Epoch, s.sample)
	standIn := s
	standIn.padding = true
	for try, err := 0, cause; err != nil; try++ {
		if ctx.Err() != nil || errors.Is(err, ErrDevice) {
			return err
		}
		if try == min(maxStandIns, w.Samples()) {
			return fmt.Errorf("%w; nor can %d other samples be read in its place", cause, try)
		}
		standIn.sample = standIns.at(try)
		err = w.makeSamples(ctx, standIn)
	}
	s.made.skipped = cause
	// It names neither the manifest nor its line, in which equal datasets may differ.
	it, _ := w.locate(s.pick)
	text := fmt.Sprintf("%s: %v", it.Name, errors.Unwrap(cause))
	for _, part := range s.made.parts {
		for i := range part.rows {
			part.rows[i].Skipped = strings.ToValidUTF8(text[max(len(text)-maxCause, 0):], "")
		}
	}
	return nil
}

// makeSamples makes samples of one item, from one reading of the frames that any of them has.
func (w *worker) makeSamples(ctx context.Context, slots ...slot) error {
	it, _ := w.locate(slots[0].pick)
	video, err := w.openItem(it)
	if err != nil {
		return w.withName(it, err)
	}
	uses := w.beginSamples(it, &video.timeline, slots)
	wanted := make([][]int, len(uses))
	for output, byFrame := range uses {
		wanted[output] = slices.Sorted(maps.Keys(byFrame))
	}
	err = w.readFrames(ctx, video, wanted, func(output int, left *stages.Pipeline, frame *tensor.Frame) error {
		return w.converters[output].convert(left, frame, uses[output][int(frame.Index)])
	})
	if w.nvdec != nil {
		err = plan.BlameDevice(w.executor, err)
	}
	isOfDevice := errors.Is(err, ingest.ErrNVDEC) || errors.Is(err, plan.ErrDeviceLost)
	if isOfDevice && !errors.Is(err, ErrDevice) {
		err = deviceError(err)
	}
	if err != nil {
		return w.withName(it, err)
	}
	for _, s := range slots {
		w.describe(s)
	}
	return nil
}

// beginSamples gives each slot an empty sample, and returns for each output where each frame goes.
func (w *worker) beginSamples(it *item, timeline *timeline, slots []slot) []map[int][]use {
	uses := make([]map[int][]use, len(w.Outputs))
	for output := range uses {
		uses[output] = map[int][]use{}
	}
	for _, s := range slots {
		indices := s.indices
		if s.item == nil {
			_, ordinal := w.find(s.sample)
			indices = w.indicesOf(s.order, it, ordinal, timeline)
		}
		*s.made = sample{parts: make([]part, len(uses))}
		for output := range uses {
			p := &s.made.parts[output]
			*p = w.newPart(it, s, output, indices)
			for t, index := range p.indices {
				uses[output][index] = append(uses[output][index], use{p, t})
			}
		}
	}
	return uses
}

// describe says of a sample's rows which video and view they are.
func (w *worker) describe(s slot) {
	it, ordinal := w.locate(s.pick)
	columns := it.Columns.Map()
	for output := range s.made.parts {
		part := &s.made.parts[output]
		part.bound = bound{} // which would otherwise be kept for as long as the batch
		for i := range part.rows {
			row := &part.rows[i]
			row.Stream, row.Padding = w.Name, s.padding
			row.Path, row.Row, row.Columns = it.Name, &it.Row, columns
			row.Label, row.Labels, row.Class = &it.Label, it.Labels, it.Class
			row.View = new(ordinal*len(part.rows) + i)
		}
	}
	s.made.rows = s.made.parts[0].rows
}
