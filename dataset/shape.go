package dataset

import "github.com/streamd-io/streamd/internal/plan"

// shape is that of one sample.
type shape struct {
	rows  int
	image plan.Image
	color string
}

func (s *Sampling) shapeOf(p *plan.Plan) shape { return shape{len(p.Rows), p.Row(s.Clip), p.Color} }

func (s shape) String() string { return s.image.Describe(s.rows) }

func (s shape) bytes() int { return s.rows * s.image.Bytes() }

// Describe gives the type, shape and layout of a dataset's batch of a plan's results.
func Describe(cfg *Config, p *plan.Plan) string {
	return p.Row(cfg.Clip).Describe(cfg.BatchSize * len(p.Rows))
}
