package track

import (
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

// rim is how near to the frame's edge a point counts as on it. Boxes are clipped to the frame's height, and users
// draw to that or to one less.
const rim = 2

type point = [2]float64

// footOf returns the middle of a box's lower edge, moved off the frame's rim.
func footOf(box *plan.Box, frame point) point {
	foot := point{(float64(box.Corners[0]) + float64(box.Corners[2])) / 2, float64(box.Corners[3])}
	for i := range foot {
		foot[i] = min(max(foot[i], rim), frame[i]-rim)
	}
	return foot
}

// turn is positive if p lies to the right of the way from a to b, in a picture whose y grows downwards.
func turn(a, b, p point) float64 { return (b[0]-a[0])*(p[1]-a[1]) - (b[1]-a[1])*(p[0]-a[0]) }

// passesBetween reports whether a step across the straight line through a and b meets it between the two.
func passesBetween(from, to, a, b point) bool { return turn(from, to, a)*turn(from, to, b) <= 0 }

// contains counts the edges to the right of p, so it is right for concave polygons too.
func contains(polygon []point, p point) (isInside bool) {
	a := polygon[len(polygon)-1]
	for _, b := range polygon {
		if (a[1] > p[1]) != (b[1] > p[1]) && (turn(a, b, p) > 0) == (b[1] > a[1]) {
			isInside = !isInside
		}
		a = b
	}
	return isInside
}

// clearance returns how far p is from a polygon's edges. Those along the frame's rim do not count: none can cross them.
func clearance(polygon []point, p, frame point) float64 {
	least, a := math.Inf(1), polygon[len(polygon)-1]
	for _, b := range polygon {
		if !isOnRim(a, b, frame) {
			least = min(least, squaredDistance(a, b, p))
		}
		a = b
	}
	return math.Sqrt(least)
}

func isOnRim(a, b, frame point) bool {
	for i := range frame {
		if max(a[i], b[i]) < rim || min(a[i], b[i]) > frame[i]-rim {
			return true
		}
	}
	return false
}

// squaredDistance is that of p from the segment between a and b.
func squaredDistance(a, b, p point) float64 {
	dx, dy, px, py := b[0]-a[0], b[1]-a[1], p[0]-a[0], p[1]-a[1]
	share := 0.0
	if along := px*dx + py*dy; along > 0 {
		share = min(along/(dx*dx+dy*dy), 1)
	}
	return square(px-share*dx) + square(py-share*dy)
}

// IsFlat reports whether points all lie on one straight line.
func IsFlat(points []point) bool {
	first, other := points[0], points[0]
	for _, p := range points {
		if turn(first, other, p) != 0 {
			return false
		}
		if p != first {
			other = p
		}
	}
	return true
}
