package continuity

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"
)

// step leads from one picture to the next that is decoded.
type step struct {
	places int
	time   time.Duration
}

// pace is how a camera's clock goes with the order of its pictures.
type pace struct {
	steps [64]step // the last ones, each turned forwards
	count int

	places int     // from one frame to the next that is shown
	unit   float64 // the nanoseconds of a place, or 0 if the clock does not keep to the order
	jitter float64
}

func (p *pace) add(s step) {
	if s.places < 0 {
		s = step{-s.places, -s.time}
	}
	if s.places > 0 {
		p.steps[p.count%len(p.steps)] = s
		p.count++
		p.places = min(s.places, cmp.Or(p.places, s.places))
	}
}

func (p *pace) stride() int { return max(p.places, 1) }

// frame returns the nanoseconds of one.
func (p *pace) frame() float64 { return p.unit * float64(p.stride()) }

func (p *pace) beyond(s step) float64 { return float64(s.time) - float64(s.places)*p.unit }

// excess returns by how many frames a step has taken longer than its places account for.
func (p *pace) excess(s step) (frames int, isKnown bool) {
	if p.unit == 0 || math.Abs(p.beyond(s)) >= p.frame()/2 {
		p.measure()
	}
	if p.unit == 0 {
		return 0, false
	}
	return int(math.Round(p.beyond(s) / p.frame())), true
}

// measure takes the mean of the steps that are near the median, which leaves pauses out.
func (p *pace) measure() {
	const fewest = 2
	steps := p.steps[:min(p.count, len(p.steps))]
	if len(steps) < fewest {
		return
	}
	units := make([]float64, 0, len(p.steps))
	for _, s := range steps {
		units = append(units, float64(s.time)/float64(s.places))
	}
	slices.Sort(units)
	p.unit, p.jitter = units[len(units)/2], 0
	var sum step
	usual := 0
	for _, s := range steps {
		if off := math.Abs(p.beyond(s)); off < p.frame()*3/4 {
			sum = step{sum.places + s.places, sum.time + s.time}
			p.jitter = max(p.jitter, off)
			usual++
		}
	}
	p.unit = 0
	if usual*4 >= len(steps)*3 {
		p.unit = float64(sum.time) / float64(sum.places)
	}
}

// placesIn goes through the numbers of places that would take so long, as nearly as the camera keeps time.
func (p *pace) placesIn(passed time.Duration) iter.Seq[int] {
	const rounding, widest = 0.01, 2 // in frames
	frames := float64(passed) / p.frame()
	drift := frames / float64(min(p.count, len(p.steps)))
	jitter := p.jitter / p.frame() * 3 / 2 // the worst may not have come yet
	margin := min(rounding+(1+drift)*jitter, widest)
	return func(yield func(int) bool) {
		for n := int(math.Ceil(frames - margin)); float64(n) <= frames+margin; n++ {
			if !yield(n * p.stride()) {
				return
			}
		}
	}
}
