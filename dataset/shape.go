package dataset

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
)

// shape is that of one frame's result.
type shape struct {
	rows      int
	image     plan.Image
	timeFirst bool
	color     string
}

func shapeOf(p *plan.Plan) shape {
	return shape{len(p.Rows), p.Output(), p.TimeFirst || !p.Output().Planar, p.Color}
}

func (s shape) String() string { return s.image.Describe(s.rows) }

func (s shape) bytes() int { return s.rows * s.image.Bytes() }

// batch returns the axes of so many samples.
func (s shape) batch(samples int, clip *Clip) (extents []int, layout string) {
	extents, layout = s.image.Shape(samples*s.rows), s.image.Layout()
	if clip == nil {
		return extents, layout
	}
	axis := 2
	if s.timeFirst {
		axis = 1
	}
	return slices.Insert(extents, axis, clip.Frames), layout[:axis] + "t" + layout[axis:]
}

// pieces returns how many parts of a frame's result lie apart in a clip.
func (s shape) pieces(frames int) int {
	switch {
	case frames == 1:
		return 1
	case s.timeFirst:
		return s.rows
	default:
		return s.rows * s.image.Channels
	}
}

// Describe gives the type, shape and layout of a dataset's batch of a plan's results.
func Describe(cfg *Config, p *plan.Plan) string {
	extents, layout := shapeOf(p).batch(cfg.BatchSize, cfg.Clip)
	return fmt.Sprintf("%s%s %s", p.Output().DType, plan.ShapeText(extents), layout)
}
