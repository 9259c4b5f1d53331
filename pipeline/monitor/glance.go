package monitor

import (
	"math"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const (
	grid = 32 // cells along each side of the frame, of four points each
	// A picture is black if nearly all of it is this dark, as for FFmpeg's blackdetect. The rest may be a clock.
	darkLevel, blackShare = 0.1, 0.98
	// It has changed if more cells than a clock covers differ by more than a new keyframe of it would make them.
	changeLevel, changeShare = 3.0 / 255, 0.005
)

// Glance is the brightness of a frame's cells, from 0 to 1. It is NaN for those that the tensor does not show.
type Glance [grid * grid]float32

// Levels are what black and white have become in a pipeline's tensors.
type Levels struct{ Black, White [plan.Channels]float64 }

// Look reads a finished tensor, since on a GPU the frame itself never comes to the host. It goes by the frame's own
// coordinates, which leaves padding out.
func Look(bound *plan.Plan, data []byte, levels Levels) *Glance {
	glance, image := &Glance{}, bound.Output()
	for cell := range glance {
		glance[cell] = float32(math.NaN())
	}
	area, meter := shownArea(bound), levels.meter(image, bound.Color)
	across, down := (area[2]-area[0])/(2*grid), (area[3]-area[1])/(2*grid)
	for i, row := range bound.Rows {
		picture := data[i*image.Bytes():]
		to, shown := plan.Invert(row.ToSource), widened(row.Shown)
		for cell := range glance {
			sum, points := 0.0, 0
			for ; points < 4; points++ {
				u := area[0] + across*(float64(cell%grid*2+points%2)+0.5)
				v := area[1] + down*(float64(cell/grid*2+points/2)+0.5)
				x, y := to[0]*u+to[1]*v+to[2], to[3]*u+to[4]*v+to[5]
				if u < shown[0] || v < shown[1] || u >= shown[2] || v >= shown[3] ||
					!(x >= 0 && y >= 0 && x < float64(image.Width) && y < float64(image.Height)) {
					break
				}
				sum += meter.brightness(picture, int(y)*image.Width+int(x))
			}
			if points > 0 {
				glance[cell] = float32(sum / float64(points))
			}
		}
	}
	return glance
}

// shownArea returns the box in the frame that holds all rows, so that a small crop gets as many cells as a whole frame.
func shownArea(bound *plan.Plan) [4]float64 {
	area := bound.Rows[0].Shown
	for _, row := range bound.Rows {
		area[0], area[1] = min(area[0], row.Shown[0]), min(area[1], row.Shown[1])
		area[2], area[3] = max(area[2], row.Shown[2]), max(area[3], row.Shown[3])
	}
	return widened(area)
}

func widened(box [4]float32) [4]float64 {
	return [4]float64{float64(box[0]), float64(box[1]), float64(box[2]), float64(box[3])}
}

// lightMeter is a weighted sum of a pixel's channels.
type lightMeter struct {
	dtype                  tensor.DType
	pixelStep, channelStep int // in bytes
	weights                []float64
	black                  float64
}

func (l Levels) meter(image plan.Image, color string) *lightMeter {
	size := image.DType.Size()
	m := &lightMeter{dtype: image.DType, pixelStep: image.Channels * size, channelStep: size, weights: []float64{1}}
	if image.Planar {
		m.pixelStep, m.channelStep = size, image.Width*image.Height*size
	}
	switch {
	case image.Channels == 1:
	case color == "hsv":
		m.weights = []float64{0, 0, 1}
	case color == "rgb" || color == "bgr":
		m.weights = []float64{0.25, 0.5, 0.25}
	}
	for c, weight := range m.weights {
		if weight != 0 { // black and white have the same hue
			m.weights[c] /= l.White[c] - l.Black[c]
			m.black += m.weights[c] * l.Black[c]
		}
	}
	return m
}

func (m *lightMeter) brightness(picture []byte, pixel int) float64 {
	level := -m.black
	for c, weight := range m.weights {
		level += weight * plan.Load(picture[pixel*m.pixelStep+c*m.channelStep:], m.dtype)
	}
	return level
}

// share returns of how many of the shown cells something holds.
func (g *Glance) share(holds func(cell int) bool) float64 {
	shown, count := 0, 0
	for cell, level := range g {
		if !math.IsNaN(float64(level)) {
			shown++
			if holds(cell) {
				count++
			}
		}
	}
	return float64(count) / float64(max(shown, 1))
}

func (g *Glance) isBlack() bool {
	return g.share(func(cell int) bool { return g[cell] < darkLevel }) >= blackShare
}

func (g *Glance) differsFrom(other *Glance) bool {
	return g.share(func(cell int) bool { return math.Abs(float64(g[cell]-other[cell])) > changeLevel }) > changeShare
}
