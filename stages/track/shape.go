package track

import (
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

// shape is a box by its centre and its sides.
type shape struct{ centre, sides [2]float64 }

// shapeOf makes each side at least a pixel, so that every ratio is finite.
func shapeOf(box *plan.Box) (s shape) {
	for i := range 2 {
		low, high := float64(box.Corners[i]), float64(box.Corners[2+i])
		s.centre[i], s.sides[i] = (low+high)/2, max(high-low, 1)
	}
	return s
}

func (s *shape) area() float64 { return s.sides[0] * s.sides[1] }

func (s *shape) isFinite() bool {
	sum := s.centre[0] + s.centre[1] + s.area()
	return !math.IsNaN(sum) && !math.IsInf(sum, 0)
}

func (s *shape) iou(other *shape) float64 {
	overlap := 1.0
	for i := range 2 {
		shared := (s.sides[i]+other.sides[i])/2 - math.Abs(s.centre[i]-other.centre[i])
		overlap *= max(min(shared, s.sides[i], other.sides[i]), 0)
	}
	return overlap / (s.area() + other.area() - overlap)
}

func square(x float64) float64 { return x * x }
