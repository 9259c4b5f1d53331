package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// The limits of a batch, which keep its header within a message's.
const (
	maxBatchRows   = 4096
	maxBatchFrames = plan.MaxClipFrames
)

const mixedAdvice = "end the pipeline with a crop or a letterbox, or set ragged: true, or set batch_size to 1"

func (c *Config) checkOutputs(node strict.Node) {
	var shapes []shape
	for i, o := range c.Outputs {
		if o.Pipeline.HasRandomSize() && c.BatchSize > 1 && !c.Ragged {
			node.At("batch_size").Errorf("%v", errDrawnSize(&c.Outputs[i]))
		}
		if fixed := o.Pipeline.Fixed(); fixed != nil {
			shapes = append(shapes, shapeOf(fixed, c.clipOf(&c.Outputs[i])))
		}
	}
	if err := checkLimits(c.BatchSize, shapes); err != nil {
		node.At("batch_size").Errorf("%v", err)
	}
}

func errDrawnSize(o *Output) error {
	const cause = "the samples of a batch must have one shape, but the pipeline draws a size for each"
	return o.named(errors.New(cause + "; " + mixedAdvice))
}

// checkLimits returns an error if a batch of so many samples, each with parts of these shapes, is over a limit.
func checkLimits(batchSize int, shapes []shape) error {
	frames, bytes := 0, 0
	for _, s := range shapes {
		rows := batchSize * s.rows
		frames += rows * max(s.image.Frames, 1)
		bytes += batchSize * s.bytes()
		if rows > maxBatchRows || frames > maxBatchFrames {
			return fmt.Errorf("a batch of %d rows and %d frames is over the limit of %d and %d; lower batch_size",
				rows, frames, maxBatchRows, maxBatchFrames)
		}
	}
	if bytes > stages.MaxTensorBytes {
		return fmt.Errorf("a batch of %d frames of %d bytes is over the limit of %d for a tensor; %s",
			frames, bytes/frames, stages.MaxTensorBytes, "lower batch_size, or resize to less")
	}
	return nil
}

// checkBatchSize returns what is wrong with batches of so many samples.
func (d *Dataset) checkBatchSize(size int) error {
	if size > 1 && !d.Ragged && d.errMixed != nil {
		return d.errMixed
	}
	return checkLimits(size, d.room)
}

// checkPicks returns what is wrong with a batch of them.
func (d *Dataset) checkPicks(picks []pick) error {
	if picks[0].item == nil {
		return d.checkBatchSize(len(picks))
	}
	return checkLimits(1, d.roomFor(picks[0]))
}

// bytesOf returns the most that a batch of them takes.
func (d *Dataset) bytesOf(picks []pick) (total int) {
	for _, p := range picks {
		total += totalBytes(d.roomFor(p))
	}
	return total
}

// roomFor returns for each output what holds a pick's sample.
func (d *Dataset) roomFor(p pick) (room []shape) {
	if p.item == nil {
		return d.room
	}
	for i, t := range p.item.video.output.shapes {
		t.image.Frames = d.Outputs[i].count(len(p.indices))
		room = append(room, t.shape)
	}
	return room
}

// typicalFor returns a sample whose header is as long as a pick's.
func (d *Dataset) typicalFor(p pick) tensor.Sample {
	s := d.typical
	if it := p.item; it != nil { // which may have no samples, and so not have been measured
		s.Indices, s.Path, s.Class, s.Labels, s.Columns = p.indices, it.Name, it.Class, it.Labels, it.Columns.Map()
	}
	return s
}

func totalBytes(shapes []shape) (total int) {
	for _, s := range shapes {
		total += s.bytes()
	}
	return total
}

// measure finds the room that any sample needs.
func (d *Dataset) measure() {
	d.room = make([]shape, len(d.Outputs))
	d.typical.Indices = make([]int, d.clip().Frames)
	if d.OnError == "skip" {
		d.typical.Skipped = strings.Repeat(" ", maxCause)
	}
	first := &d.items[slices.IndexFunc(d.items, func(it item) bool { return it.end > 0 })]
	widest := first
	for i := range d.items {
		it := &d.items[i]
		if d.samplesOf(it) == 0 {
			continue
		}
		for output := range d.room {
			d.makeRoom(output, it, first)
		}
		d.typical.Path = longer(d.typical.Path, it.Name)
		d.typical.Class = longer(d.typical.Class, it.Class)
		d.typical.Labels = longer(d.typical.Labels, it.Labels)
		if it.Columns.Size() > widest.Columns.Size() {
			widest = it
		}
	}
	d.typical.Columns = widest.Columns.Map()
}

func (d *Dataset) makeRoom(output int, it, first *item) {
	t, usual := it.video.output.shapes[output], first.video.output.shapes[output]
	switch o := &d.Outputs[output]; {
	case d.errMixed != nil:
	case t.isDrawn:
		d.errMixed = errDrawnSize(o)
	case t.shape != usual.shape:
		d.errMixed = o.named(fmt.Errorf("the samples of a batch must have one shape, but %s gives %s and %s gives %s; %s",
			first.Name, usual.shape, it.Name, t.shape, mixedAdvice))
	}
	room := &d.room[output]
	room.rows = max(room.rows, t.rows)
	if t.image.Bytes() > room.image.Bytes() {
		room.image = t.image
	}
	d.typical.Drawn = longer(d.typical.Drawn, t.drawn)
	d.typical.Region = longer(d.typical.Region, t.region)
}

func longer[T string | []int | []map[string]any](a, b T) T {
	if len(b) > len(a) {
		return b
	}
	return a
}
