package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

const (
	maxOpenVideos = 4 // for each cutter
	maxStandIns   = 64
)

// ErrDevice marks a failure that is the daemon's and not the video's, so another daemon may not have it.
var ErrDevice = errors.New("the device fails")

// cutter makes samples, on one goroutine.
type cutter struct {
	*Dataset
	open    []*opened // the latest used is last
	links   []plan.Link
	job     plan.Job
	scratch []byte
	free    func()
}

type opened struct {
	*ingest.Recording
	video  *video
	played []time.Duration
	item   *item // that the reel is of
	reel   reel
}

// cut is a finished sample.
type cut struct {
	shape
	rows []tensor.Sample
}

func (d *Dataset) newCutter() *cutter {
	links, _ := d.executor.Chain(d.Pipeline.Steps(d.Fuse))
	return &cutter{Dataset: d, links: links, free: func() {}}
}

func (c *cutter) close() {
	for _, o := range c.open {
		o.Close()
	}
	c.free()
}

// cutOrSkip writes a sample to out. One that is skipped gives way to another, which is the same on any daemon.
func (c *cutter) cutOrSkip(ctx context.Context, o Order, p pick, out []byte) (result cut, err error) {
	result, err = c.cut(ctx, o, p.sample, out)
	cause := err
	for try := 0; c.OnError == "skip" && err != nil && ctx.Err() == nil && !errors.Is(err, ErrDevice); try++ {
		if try == min(maxStandIns, c.Samples()) {
			return result, fmt.Errorf("%w; nor can %d other samples be read in its place", cause, try)
		}
		result, err = c.cut(ctx, o, newPermutation(c.Samples(), "stand-in", o.Seed, o.Epoch, p.sample).at(try), out)
	}
	for i := range result.rows {
		if result.rows[i].Padding = p.padding || cause != nil; cause != nil {
			// It names neither the manifest nor its line, in which equal datasets may differ.
			it, _ := c.find(p.sample)
			text := fmt.Sprintf("%s: %v", it.Name, errors.Unwrap(cause))
			result.rows[i].Skipped = strings.ToValidUTF8(text[max(len(text)-maxCause, 0):], "")
		}
	}
	return result, err
}

func (c *cutter) cut(ctx context.Context, o Order, sample int, out []byte) (cut, error) {
	it, ordinal := c.find(sample)
	video, err := c.openItem(it)
	if err != nil {
		return cut{}, c.blame(it, err)
	}
	indices, start := make([]int, c.clip().Frames), c.startOf(o, it, ordinal)
	for t := range indices {
		indices[t] = video.reel.frame(start + t*c.clip().Stride)
	}
	result := cut{shape: it.video.bound.shape}
	if c.Pipeline.IsRandom() {
		c.job.Plan = nil
	}
	err = video.Read(ctx, slices.Compact(slices.Clone(indices)), func(frame *tensor.Frame) error {
		if err := c.bind(frame, o, sample); err != nil {
			return err
		}
		if made := shapeOf(c.job.Plan); made != result.shape {
			return fmt.Errorf("its size changes: frame %d gives %s, and the first %s", frame.Index, made, result.shape)
		}
		if int(frame.Index) == indices[0] {
			result.rows = c.describe(it, frame, indices)
		}
		return c.convert(frame, indices, out)
	})
	if errors.Is(err, ingest.ErrNVDEC) {
		err = fmt.Errorf("%w: %w", ErrDevice, err)
	}
	if err != nil {
		return cut{}, c.blame(it, err)
	}
	return result, nil
}

func (c *cutter) openItem(it *item) (o *opened, err error) {
	now, err := stampOf(it.Path)
	if was := it.video.stamp; err == nil && (now.size != was.size || now.modified != was.modified) {
		err = errors.New("the file has changed since it was indexed; start the daemon again")
	}
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(c.open, func(o *opened) bool { return o.video == it.video }); i >= 0 {
		o = c.open[i]
		c.open = slices.Delete(c.open, i, i+1)
	} else if o, err = c.openVideo(it.video); err != nil {
		return nil, err
	}
	if c.open = append(c.open, o); len(c.open) > maxOpenVideos {
		c.open[0].Close()
		c.open = slices.Delete(c.open, 0, 1)
	}
	if o.item != it {
		o.item, o.reel = it, newReel(&c.Sampling, it.Entry, o.played)
	}
	return o, nil
}

func (c *cutter) openVideo(v *video) (*opened, error) {
	index := &ingest.Index{}
	source, err := c.source(v)
	if err := errors.Join(err, index.UnmarshalBinary(v.index)); err != nil {
		return nil, err
	}
	recording, err := source.Open(index)
	recording.Onward = c.inOrder()
	return &opened{Recording: recording, video: v, played: index.Played()}, err
}

// inOrder reports whether each sample starts where the one before has left the decoder.
func (d *Dataset) inOrder() bool { return !d.Shuffle && d.PerVideo == 0 }

// bind draws once for a whole clip.
func (c *cutter) bind(frame *tensor.Frame, o Order, sample int) (err error) {
	if c.job.Plan == nil || c.job.Plan.Format != frame.Format {
		c.job.Plan, err = c.Pipeline.Bind(stages.Binding{
			Format: frame.Format, Fuse: c.Fuse, Seed: int64(o.Seed), Stream: "epoch " + strconv.Itoa(o.Epoch), Index: int64(sample),
		})
	}
	return err
}

func (c *cutter) describe(it *item, first *tensor.Frame, indices []int) (rows []tensor.Sample) {
	s := tensor.Sample{Stream: c.Name, Index: first.Index, PTS: int64(first.PTS), Path: it.Name, Label: &it.Label, Class: it.Class, Indices: indices}
	s.Width, s.Height = first.Format.Upright()
	for _, row := range c.job.Plan.Rows {
		s.ToSource, s.Region, s.Drawn = row.ToSource, row.Region, row.Drawn
		rows = append(rows, s)
	}
	return rows
}

// convert puts a frame at each of its places in a clip: straight there if the executor can, and otherwise by a copy.
func (c *cutter) convert(frame *tensor.Frame, indices []int, out []byte) (err error) {
	made, frames := shapeOf(c.job.Plan), len(indices)
	size, pieces := made.bytes(), made.pieces(frames)
	piece := size / pieces
	t, _ := slices.BinarySearch(indices, int(frame.Index))
	c.job.Gap = 0
	if spreader, is := c.executor.(plan.Spreader); pieces == 1 || is && spreader.Spreads(c.job.Plan) {
		c.job.Gap = min(pieces-1, 1) * (frames - 1) * piece
		c.job.Out, t = out[t*piece:][:size+(pieces-1)*c.job.Gap], t+1
	} else if c.job.Out, err = c.scratchOf(size); err != nil {
		return fmt.Errorf("%w: %w", ErrDevice, err)
	}
	c.job.In = frame.Planes
	if err := plan.Run(c.links, &c.job); err != nil {
		return fmt.Errorf("%w: %w", ErrDevice, err)
	}
	for ; t < frames && indices[t] == int(frame.Index); t++ {
		for i := range pieces {
			copy(out[(i*frames+t)*piece:], c.job.Out[i*(piece+c.job.Gap):][:piece])
		}
	}
	return nil
}

func (c *cutter) scratchOf(size int) ([]byte, error) {
	if c.scratch == nil {
		memory, free, err := c.executor.Allocate(c.room.bytes())
		if err != nil {
			return nil, err
		}
		c.scratch, c.free = memory, free
	}
	return c.scratch[:size], nil
}
