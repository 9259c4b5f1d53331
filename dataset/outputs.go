package dataset

import (
	"fmt"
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

// output is what the pipeline makes of frames of one size.
type output struct {
	shape
	region string // the longest name
	drawn  []map[string]any
}

func (c *Config) checkOutputs(node strict.Node) {
	if fixed := c.Pipeline.Fixed(); fixed != nil {
		if err := c.checkSize(c.BatchSize, len(fixed.Rows), fixed.Output().Bytes()); err != nil {
			node.At("batch_size").Errorf("%v", err)
		}
	}
}

// checkSize returns an error if a batch is over a limit when each of its frames makes so many rows of so many bytes.
func (s *Sampling) checkSize(batchSize, rowsPerFrame, rowBytes int) error {
	rows := batchSize * rowsPerFrame
	frames := rows * s.clip().Frames
	if rows > maxBatchRows || frames > maxBatchFrames {
		return fmt.Errorf("a batch of %d rows and %d frames is over the limit of %d and %d; lower batch_size",
			rows, frames, maxBatchRows, maxBatchFrames)
	}
	if frames*rowBytes > stages.MaxTensorBytes {
		return fmt.Errorf("a batch of %d frames of %d bytes is over the limit of %d for a tensor; %s",
			frames, rowBytes, stages.MaxTensorBytes, "lower batch_size, or resize to less")
	}
	return nil
}

func (x *indexer) outputFor(format tensor.Format) (*output, error) {
	if known, is := x.outputs.Load(format); is {
		return known.(*output), nil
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
	o := &output{shape: x.shapeOf(bound), drawn: bound.Rows[0].Drawn}
	for _, row := range bound.Rows {
		o.region = longer(o.region, row.Region)
	}
	x.outputs.Store(format, o)
	return o, nil
}

// measure finds the room that any sample needs.
func (d *Dataset) measure() {
	d.typical.Indices = make([]int, d.clip().Frames)
	if d.OnError == "skip" {
		d.typical.Skipped = strings.Repeat(" ", maxCause)
	}
	var first *item
	for i := range d.items {
		it := &d.items[i]
		if it.starts == 0 {
			continue
		}
		if first == nil {
			first = it
		}
		out := it.video.output
		if out.shape != first.video.output.shape && d.errMixed == nil {
			d.errMixed = fmt.Errorf("the samples of a batch must have one shape, but %s gives %s and %s gives %s; "+
				"end the pipeline with a crop or a letterbox, or set batch_size to 1",
				first.Name, first.video.output.shape, it.Name, out.shape)
		}
		d.maxShape.rows = max(d.maxShape.rows, out.rows)
		if out.image.Bytes() > d.maxShape.image.Bytes() {
			d.maxShape.image = out.image
		}
		d.typical.Drawn = out.drawn
		d.typical.Region = longer(d.typical.Region, out.region)
		d.typical.Path = longer(d.typical.Path, it.Name)
		d.typical.Class = longer(d.typical.Class, it.Class)
	}
}

func longer(a, b string) string {
	if len(b) > len(a) {
		return b
	}
	return a
}
