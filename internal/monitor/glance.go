package monitor

import (
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

const (
	grid = 32 // cells along each side of the frame, of four points each
	// A picture is black if nearly all of it is this dark, as for FFmpeg's blackdetect. The rest may be a clock or a caption.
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
	area := shownArea(bound)
	for i, row := range bound.Rows {
		planes, to := image.Planes(data[i*image.Bytes():]), plan.Invert(row.ToSource)
		picture := image.Source().Picture(&planes)
		for cell := range glance {
			sum, points := 0.0, 0
			for ; points < 4; points++ {
				u := area[0] + (area[2]-area[0])*(float64(cell%grid*2+points%2)+0.5)/(2*grid)
				v := area[1] + (area[3]-area[1])*(float64(cell/grid*2+points/2)+0.5)/(2*grid)
				x, y := to[0]*u+to[1]*v+to[2], to[3]*u+to[4]*v+to[5]
				if !(x >= 0 && y >= 0 && x < float64(image.Width) && y < float64(image.Height)) {
					break
				}
				sum += levels.brightness(picture(int(x), int(y)), image.Channels, bound.Color)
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
	columns, rows := bound.Format.Upright()
	width, height := float64(columns), float64(rows)
	image, area := bound.Output(), [4]float64{width, height, 0, 0}
	for _, row := range bound.Rows {
		box := plan.Box{Corners: [4]float32{0, 0, float32(image.Width), float32(image.Height)}}.Mapped(row.ToSource).Corners
		area = [4]float64{min(area[0], float64(box[0])), min(area[1], float64(box[1])), max(area[2], float64(box[2])), max(area[3], float64(box[3]))}
	}
	return [4]float64{max(area[0], 0), max(area[1], 0), min(area[2], width), min(area[3], height)}
}

func (l *Levels) brightness(pixel [plan.Channels]float64, channels int, color string) float64 {
	level := func(c int) float64 { return (pixel[c] - l.Black[c]) / (l.White[c] - l.Black[c]) }
	switch {
	case color == "hsv":
		return level(2)
	case channels > 1 && (color == "rgb" || color == "bgr"):
		return (level(0) + 2*level(1) + level(2)) / 4
	default:
		return level(0)
	}
}

// share returns of how many of the shown cells something holds.
func (g *Glance) share(holds func(cell int) bool) float64 {
	shown, count := 0, 0
	for cell, level := range g {
		if !math.IsNaN(float64(level)) {
			if shown++; holds(cell) {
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
