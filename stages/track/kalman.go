package track

import (
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

// The filter's standard deviations. Lengths are in the object's own size, which for a person is about a metre.
var (
	jitter     = 0.06 // of a detector's box, as a share of its side
	firstSpeed = 1.2  // a second, of an object that has been seen once
	swerve     = 0.4  // by how much the speed changes in a second
	sway       = 0.08 // by how much the centre strays from its course in a second
	growth     = 0.12 // by how much a side changes in a second, as a share of it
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

// filter is a Kalman filter whose centre moves at a nearly constant speed, and whose sides drift.
// The axes are independent, so it needs no matrices.
type filter struct {
	shape
	speed [2]float64 // in pixels a second
	// The variances of the centre and the speed, and their covariance.
	centreVar, speedVar, covariance [2]float64
	sideVar                         float64 // as a share of either side
}

func newFilter(seen *shape) filter {
	f := filter{shape: *seen, sideVar: square(sideJitter())}
	for i := range 2 {
		f.centreVar[i] = f.jitterVar(i)
	}
	f.halt()
	return f
}

func sideJitter() float64 { return 1.4 * jitter }

func square(x float64) float64 { return x * x }

// jitterVar has a pixel added, since small boxes are no more exact than that.
func (f *filter) jitterVar(axis int) float64 { return square(jitter*f.sides[axis]) + 1 }

// halt forgets the speed.
func (f *filter) halt() {
	variance := square(firstSpeed) * f.area()
	f.speed, f.covariance, f.speedVar = [2]float64{}, [2]float64{}, [2]float64{variance, variance}
}

// predict moves on by so many seconds. Two short steps give the same as one long one.
func (f *filter) predict(dt float64) {
	swerveVar, swayVar := square(swerve)*f.area()*dt, square(sway)*f.area()*dt
	for i := range 2 {
		f.centre[i] += f.speed[i] * dt
		f.centreVar[i] += (2*f.covariance[i]+(f.speedVar[i]+swerveVar/3)*dt)*dt + swayVar
		f.covariance[i] += (f.speedVar[i] + swerveVar/2) * dt
		f.speedVar[i] += swerveVar
	}
	f.sideVar += square(growth) * dt
}

func (f *filter) update(seen *shape) {
	sideGain := f.sideVar / (f.sideVar + square(sideJitter()))
	for i := range 2 {
		variance, miss := f.centreVar[i]+f.jitterVar(i), seen.centre[i]-f.centre[i]
		centreGain, speedGain := f.centreVar[i]/variance, f.covariance[i]/variance
		f.centre[i] += centreGain * miss
		f.speed[i] += speedGain * miss
		f.speedVar[i] -= speedGain * f.covariance[i]
		f.covariance[i] *= 1 - centreGain
		f.centreVar[i] *= 1 - centreGain
		f.sides[i] += sideGain * (seen.sides[i] - f.sides[i])
	}
	f.sideVar *= 1 - sideGain
}

// forecast is where a filter expects its next box, and how surely.
type forecast struct {
	shape
	centreWeight [2]float64 // one over the variance
	sideWeight   float64
}

func (f *filter) forecast() forecast {
	expected := forecast{shape: f.shape, sideWeight: 1 / (f.sideVar + square(sideJitter()))}
	for i := range 2 {
		expected.centreWeight[i] = 1 / (f.centreVar[i] + f.jitterVar(i))
	}
	return expected
}

// distance is the square of Mahalanobis's.
func (f *forecast) distance(seen *shape) (sum float64) {
	for i := range 2 {
		change := 2 * (seen.sides[i] - f.sides[i]) / (seen.sides[i] + f.sides[i])
		sum += square(seen.centre[i]-f.centre[i])*f.centreWeight[i] + square(change)*f.sideWeight
	}
	return sum
}

// sharpness is the logarithm of the density at the forecast itself, but for a constant.
func (f *forecast) sharpness() float64 {
	return math.Log(math.Sqrt(f.centreWeight[0]*f.centreWeight[1]) * f.area() * f.sideWeight)
}
