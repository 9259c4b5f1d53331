package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

const (
	maxStandIns = 64
)

// ErrDevice marks a failure that is the daemon's and not the video's, so another daemon may not have it.
var ErrDevice = errors.New("the device fails")

// worker makes samples, on one goroutine.
type worker struct {
	*Dataset
	open    []*openVideo // the latest used is last
	links   []plan.Link
	job     plan.Job
	scratch []byte
	free    func()
}

// sample is one that has been written to its batch.
type sample struct {
	shape
	rows []tensor.Sample
}

func (d *Dataset) newWorker() *worker {
	links, _ := d.executor.Chain(d.Pipeline.Steps(d.Fuse))
	return &worker{Dataset: d, links: links, free: func() {}}
}

func (w *worker) close() {
	for _, o := range w.open {
		o.Close()
	}
	w.free()
}

// makeOrSkip writes a sample to out. One that is skipped gives way to another, which is the same on any daemon.
func (w *worker) makeOrSkip(ctx context.Context, o Order, p pick, out []byte) (sample, error) {
	result, err := w.makeSample(ctx, o, p.sample, out)
	cause := err
	for try := 0; w.OnError == "skip" && err != nil && ctx.Err() == nil && !errors.Is(err, ErrDevice); try++ {
		if try == min(maxStandIns, w.Samples()) {
			return result, fmt.Errorf("%w; nor can %d other samples be read in its place", cause, try)
		}
		standIns := newPermutation(w.Samples(), "stand-in", o.Seed, o.Epoch, p.sample)
		result, err = w.makeSample(ctx, o, standIns.at(try), out)
	}
	for i := range result.rows {
		result.rows[i].Padding = p.padding || cause != nil
		if cause != nil {
			// It names neither the manifest nor its line, in which equal datasets may differ.
			it, _ := w.find(p.sample)
			text := fmt.Sprintf("%s: %v", it.Name, errors.Unwrap(cause))
			result.rows[i].Skipped = strings.ToValidUTF8(text[max(len(text)-maxCause, 0):], "")
		}
	}
	return result, err
}

func (w *worker) makeSample(ctx context.Context, o Order, number int, out []byte) (sample, error) {
	it, ordinal := w.find(number)
	video, err := w.openItem(it)
	if err != nil {
		return sample{}, w.withName(it, err)
	}
	indices := w.indicesOf(o, it, ordinal, &video.timeline)
	result := sample{shape: it.video.output.shape}
	if w.Pipeline.IsRandom() {
		w.job.Plan = nil
	}
	err = video.Read(ctx, slices.Compact(slices.Clone(indices)), func(frame *tensor.Frame) error {
		if err := w.bind(frame, o, number); err != nil {
			return err
		}
		if made := w.shapeOf(w.job.Plan); made != result.shape {
			return fmt.Errorf("its size changes: frame %d gives %s, and the first %s", frame.Index, made, result.shape)
		}
		if int(frame.Index) == indices[0] {
			result.rows = w.describe(it, frame, indices)
		}
		return w.convert(frame, indices, out)
	})
	if errors.Is(err, ingest.ErrNVDEC) {
		err = fmt.Errorf("%w: %w", ErrDevice, err)
	}
	if err != nil {
		return sample{}, w.withName(it, err)
	}
	return result, nil
}

// bind draws once for a whole clip.
func (w *worker) bind(frame *tensor.Frame, o Order, number int) (err error) {
	if w.job.Plan == nil || w.job.Plan.Format != frame.Format {
		w.job.Plan, err = w.Pipeline.Bind(stages.Binding{
			Format: frame.Format, Fuse: w.Fuse,
			Seed: int64(o.Seed), Stream: "epoch " + strconv.Itoa(o.Epoch), Index: int64(number),
		})
	}
	return err
}

func (w *worker) describe(it *item, first *tensor.Frame, indices []int) []tensor.Sample {
	s := tensor.Sample{
		Stream: w.Name, Index: first.Index, PTS: int64(first.PTS), Indices: indices,
		Path: it.Name, Label: &it.Label, Class: it.Class,
	}
	s.Width, s.Height = first.Format.Upright()
	return w.job.Plan.Samples(s)
}

// convert puts a frame at each of its places in a clip: straight there if the executor can, and otherwise by a copy.
func (w *worker) convert(frame *tensor.Frame, indices []int, out []byte) (err error) {
	made := w.shapeOf(w.job.Plan)
	frames := len(indices)
	size := w.job.Plan.Bytes()
	pieces, piece := made.image.Pieces(made.rows)
	t, _ := slices.BinarySearch(indices, int(frame.Index))
	w.job.Gap = 0
	if spreader, is := w.executor.(plan.Spreader); pieces == 1 || is && spreader.Spreads(w.job.Plan) {
		w.job.Gap = min(pieces-1, 1) * (frames - 1) * piece
		w.job.Out = out[t*piece:][:size+(pieces-1)*w.job.Gap]
		t++
	} else {
		w.job.Out, err = w.scratchOf(size)
	}
	if err == nil {
		w.job.In = frame.Planes
		err = plan.Run(w.links, &w.job)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDevice, err)
	}
	for ; t < frames && indices[t] == int(frame.Index); t++ {
		made.image.Insert(out, made.rows, t, w.job.Out, w.job.Gap)
	}
	return nil
}

func (w *worker) scratchOf(size int) ([]byte, error) {
	if w.scratch == nil {
		memory, free, err := w.executor.Allocate(w.maxShape.bytes() / w.clip().Frames)
		if err != nil {
			return nil, err
		}
		w.scratch, w.free = memory, free
	}
	return w.scratch[:size], nil
}
