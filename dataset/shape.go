package dataset

import (
	"fmt"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// trialDraws are enough to find a size that is drawn, even from only two.
const trialDraws = 32

// shape is that of one output's part of one sample.
type shape struct {
	rows  int
	image plan.Image
	color string
}

func shapeOf(p *plan.Plan, clip *plan.Clip) shape { return shape{len(p.Rows), p.Row(clip), p.Color} }

func (s shape) String() string { return s.image.Describe(s.rows) }

func (s shape) bytes() int { return s.rows * s.image.Bytes() }

// output is what the pipelines make of frames of one format.
type output struct {
	shapes []trial // by output
}

// trial is what binding a pipeline shows of its results.
type trial struct {
	shape   // the largest that was drawn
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

func (c *Config) try(o *Output, format tensor.Format) (t trial, err error) {
	draws := 1
	if o.Pipeline.IsRandom() && o.Pipeline.Fixed() == nil {
		draws = trialDraws
	}
	for i := range draws {
		bound, err := o.Pipeline.Bind(stages.Binding{Format: format, Fuse: c.Fuse, Index: int64(i)})
		if err != nil {
			return t, err
		}
		made := shapeOf(bound, c.clipOf(o))
		t.isDrawn = t.isDrawn || i > 0 && made != t.shape
		if made.bytes() > t.bytes() {
			t.shape = made
		}
		t.drawn = bound.Rows[0].Drawn
		for _, row := range bound.Rows {
			t.region = longer(t.region, row.Region)
		}
	}
	return t, nil
}

func errDrawnSize(o *Output) error {
	return o.named(fmt.Errorf("the samples of a batch must have one shape, but the pipeline draws a size for each; %s",
		mixedAdvice))
}

// Describe gives the type, shape and layout of a dataset's batch of a plan's results.
func Describe(cfg *Config, p *plan.Plan) string {
	return p.Row(cfg.Clip).Describe(cfg.BatchSize * len(p.Rows))
}
