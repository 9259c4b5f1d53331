package track

import "math"

// The filter's standard deviations. Lengths are in the object's own size, which for a person is about a metre.
const (
	jitter     = 0.055 // of a detector's edge, as a share of the box's side
	firstSpeed = 1.0   // a second, of an object that has been seen once
	swerve     = 0.25  // by how much the speed changes in a second
	sway       = 0.05  // by how much the centre strays from its course in a second
)

// growth is by what share the width and the height change in a second. Limbs and turns change the width more.
var growth = [2]float64{0.2, 0.07}

// axis is a Kalman filter for one direction. The centre moves at a nearly constant speed, and the side drifts.
type axis struct {
	centre, speed, side float64 // in pixels and seconds
	// The variances of the centre and the speed, and their covariance.
	centreVar, speedVar, covariance float64
	sideVar                         float64 // as a share of the side
}

// errors returns the variances of a detected centre and side. No edge is more exact than a pixel.
func (a *axis) errors() (centreVar, sideVar float64) {
	edgeVar := square(jitter*a.side) + 1
	return edgeVar / 2, 2 * edgeVar / square(a.side)
}

// filter follows a box. Its axes are independent, so it needs no matrices.
type filter [2]axis

func newFilter(seen *shape) (f filter) {
	for i := range f {
		a := &f[i]
		a.centre, a.side = seen.centre[i], seen.sides[i]
		a.centreVar, a.sideVar = a.errors()
	}
	f.halt()
	return f
}

func (f *filter) area() float64 { return f[0].side * f[1].side }

// halt forgets the speed.
func (f *filter) halt() {
	for i := range f {
		f[i].speed, f[i].covariance, f[i].speedVar = 0, 0, square(firstSpeed)*f.area()
	}
}

// predict moves on by so many seconds. Two short steps give the same as one long one.
func (f *filter) predict(dt float64) {
	swerveVar, swayVar := square(swerve)*f.area()*dt, square(sway)*f.area()*dt
	for i := range f {
		a := &f[i]
		a.centre += a.speed * dt
		a.centreVar += (2*a.covariance+(a.speedVar+swerveVar/3)*dt)*dt + swayVar
		a.covariance += (a.speedVar + swerveVar/2) * dt
		a.speedVar += swerveVar
		a.sideVar += square(growth[i]) * dt
	}
}

func (f *filter) update(seen *shape) {
	for i := range f {
		a := &f[i]
		centreError, sideError := a.errors()
		variance, miss := a.centreVar+centreError, seen.centre[i]-a.centre
		centreGain, speedGain := a.centreVar/variance, a.covariance/variance
		a.centre += centreGain * miss
		a.speed += speedGain * miss
		a.speedVar -= speedGain * a.covariance
		a.covariance *= 1 - centreGain
		a.centreVar *= 1 - centreGain
		sideGain := a.sideVar / (a.sideVar + sideError)
		a.side += sideGain * (seen.sides[i] - a.side)
		a.sideVar *= 1 - sideGain
	}
}

// change is close to the logarithm of the ratio of two sides.
func change(from, to float64) float64 { return 2 * (to - from) / (to + from) }

// isOutside reports whether the centre has passed an edge of the frame, and is moving away.
func (f *filter) isOutside(frame [2]float64) bool {
	for i, a := range f {
		if a.centre < 0 && a.speed < 0 || a.centre > frame[i] && a.speed > 0 {
			return true
		}
	}
	return false
}

// forecast is where a filter expects its next box, and how surely.
type forecast struct {
	shape
	centreWeight, sideWeight [2]float64 // one over the variances
	best                     float64    // the gain of a box that is just as expected
}

// forecast is given the gain of a match before its box is known.
func (f *filter) forecast(gain float64) (expected forecast) {
	sharpness := square(f.area())
	for i := range f {
		a := &f[i]
		centreError, sideError := a.errors()
		expected.centre[i], expected.centreWeight[i] = a.centre, 1/(a.centreVar+centreError)
		expected.sides[i], expected.sideWeight[i] = a.side, 1/(a.sideVar+sideError)
		sharpness *= expected.centreWeight[i] * expected.sideWeight[i]
	}
	expected.best = gain + math.Log(sharpness)/2
	return expected
}

// distance is the square of Mahalanobis's.
func (f *forecast) distance(seen *shape) (sum float64) {
	for i := range 2 {
		sum += square(seen.centre[i]-f.centre[i]) * f.centreWeight[i]
		sum += square(change(f.sides[i], seen.sides[i])) * f.sideWeight[i]
	}
	return sum
}

// gain is that of a box at a distance.
func (f *forecast) gain(distance float64) float64 {
	const dimensions = 4
	return f.best - (tails+dimensions)/2*math.Log1p(distance/tails)
}
