package dataset

import (
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// shape is that of one output's part of one sample.
type shape struct {
	rows  int
	image plan.Image
	color string
}

func shapeOf(p *plan.Plan, clip *plan.Clip) shape { return shape{len(p.Rows), p.Row(clip), p.Color} }

func (s shape) String() string { return s.image.Describe(s.rows) }

func (s shape) bytes() int { return s.rows * s.image.Bytes() }

// axes returns the extents of one row.
func (s shape) axes() (extents []int32) {
	for _, extent := range s.image.Shape(1)[1:] {
		extents = append(extents, int32(extent))
	}
	return extents
}

// output is what the pipelines make of frames of one format.
type output struct {
	shapes []trial // by output
}

// trial is what binding a pipeline shows of its results.
type trial struct {
	shape   // the largest, if it is drawn
	isDrawn bool
	region  string // the longest name
	drawn   []map[string]any
}

func (x *indexer) outputFor(format tensor.Format) (*output, error) {
	if known, is := x.outputs.Load(format); is {
		return known.(*output), nil
	}
	standIn := format
	standIn.Model, standIn.Depth = tensor.YUV, 8
	o := &output{}
	for i := range x.Outputs {
		t, err := x.try(&x.Outputs[i], standIn)
		if err == nil {
			err = checkLimits(1, []shape{t.shape})
		}
		if err != nil {
			return nil, x.Outputs[i].named(err)
		}
		o.shapes = append(o.shapes, t)
	}
	x.outputs.Store(format, o)
	return o, nil
}

// clipOf returns the clip as far as it shapes an output, or nil for single frames.
func (c *Config) clipOf(o *Output) *plan.Clip {
	if c.Clip == nil {
		return nil
	}
	return &plan.Clip{Frames: o.count(c.Clip.Frames)}
}

func (c *Config) try(o *Output, format tensor.Format) (trial, error) {
	bound, err := o.Pipeline.BindLargest(stages.Binding{Format: format, Fuse: c.Fuse})
	if err != nil {
		return trial{}, err
	}
	t := trial{shape: shapeOf(bound, c.clipOf(o)), isDrawn: o.Pipeline.HasRandomSize(), drawn: bound.Rows[0].Drawn}
	for _, row := range bound.Rows {
		t.region = longer(t.region, row.Region)
	}
	return t, nil
}

// Describe gives the type, shape and layout of an output's tensor for videos of a format that its pipeline takes.
func (c *Config) Describe(o *Output, format tensor.Format) string {
	t, _ := c.try(o, format)
	text := t.image.Describe(c.BatchSize * t.rows)
	if t.isDrawn {
		text = "up to " + text
	}
	if c.Ragged {
		text += ", as a list of rows"
	}
	return text
}
