// Package mask makes an object's mask in the frame from a model's prototypes. It is not for other programs.
//
// A mask's logits are a weighted sum of the prototypes, on their coarse grid. A pixel of the frame is in the mask if
// its centre is in the box, and the logit there, interpolated bilinearly, is positive.
package mask

import (
	"image"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

// Prototypes are those of one row of a reply, and their place in the frame.
type Prototypes struct {
	values []float32
	size   [2]int
	frame  [2]int
	toGrid [6]float64
	// covered are the pixels around the grid. shown are the cells that are mostly of the frame, and not of its padding.
	covered, shown image.Rectangle
}

// New takes planes of a size, and the map from their cells to the pixels of a frame.
func New(values []float32, size [2]int, toFrame [6]float64, frame [2]int) *Prototypes {
	p := &Prototypes{values: values, size: size, frame: frame}
	m := toFrame
	det := m[0]*m[4] - m[1]*m[3]
	p.toGrid = [6]float64{
		m[4] / det, -m[1] / det, (m[1]*m[5] - m[4]*m[2]) / det, -m[3] / det, m[0] / det, (m[3]*m[2] - m[0]*m[5]) / det,
	}
	grid, pixels := image.Rect(0, 0, size[0], size[1]), image.Rect(0, 0, frame[0], frame[1])
	p.covered = mapped(grid, toFrame).Intersect(pixels)
	p.shown = mapped(pixels, p.toGrid).Intersect(grid)
	return p
}

// rounded returns the pixels whose centres are in a box.
func rounded(box [4]float32) image.Rectangle {
	var c [4]int
	for i, value := range box {
		if !math.IsNaN(float64(value)) {
			c[i] = int(math.RoundToEven(float64(min(max(value, -1<<30), 1<<30))))
		}
	}
	return image.Rect(c[0], c[1], c[2], c[3])
}

func mapped(r image.Rectangle, m [6]float64) image.Rectangle {
	box := plan.Box{Corners: [4]float32{float32(r.Min.X), float32(r.Min.Y), float32(r.Max.X), float32(r.Max.Y)}}
	return rounded(box.Mapped(m).Corners)
}

// isUpright reports whether the grid's columns run along the frame's.
func (p *Prototypes) isUpright() bool { return p.toGrid[1] == 0 && p.toGrid[3] == 0 }

// Mask is one object's, yet to be computed.
type Mask struct {
	*Prototypes
	weights []float32
	// pixels are those of its box, and cells those that they are interpolated from.
	pixels, cells image.Rectangle
}

// Mask takes a weight for each prototype, and a box in the frame.
func (p *Prototypes) Mask(weights []float32, box [4]float32) Mask {
	m := Mask{Prototypes: p, weights: weights, pixels: rounded(box).Intersect(p.covered)}
	if !m.pixels.Empty() {
		m.cells = mapped(m.pixels, p.toGrid).Inset(-1).Intersect(p.shown)
	}
	return m
}

// Steps estimates the work of computing it, in multiplications.
func (m Mask) Steps() int {
	steps := m.cells.Dx() * m.cells.Dy() * len(m.weights)
	if m.isUpright() {
		return steps + m.pixels.Dx()*m.cells.Dy()
	}
	return steps + 8*m.pixels.Dx()*m.pixels.Dy()
}

// sum writes the logits of the mask's cells, row by row.
func (m Mask) sum(logits []float32) {
	width, plane := m.cells.Dx(), m.size[0]*m.size[1]
	clear(logits)
	for y := range m.cells.Dy() {
		row, first := logits[y*width:][:width], m.values[(m.cells.Min.Y+y)*m.size[0]+m.cells.Min.X:]
		of := func(k int) []float32 { return first[k*plane:][:len(row)] }
		k, w := 0, m.weights
		for ; k+4 <= len(w); k += 4 { // which saves loads and stores of the sums
			a, b, c, d := of(k), of(k+1), of(k+2), of(k+3)
			wa, wb, wc, wd := w[k], w[k+1], w[k+2], w[k+3]
			for x := range row {
				row[x] += wa*a[x] + wb*b[x] + wc*c[x] + wd*d[x]
			}
		}
		for ; k < len(w); k++ {
			for x, value := range of(k) {
				row[x] += w[k] * value
			}
		}
	}
}

// tap is where a pixel's centre lies between two of the mask's cells, along one axis.
type tap struct {
	first, second int
	share         float32 // the second's
}

func (t tap) blend(first, second float32) float32 { return first + (second-first)*t.share }

// tapAt takes a place on the grid, and the cells that the mask has along that axis.
func tapAt(place float64, start, end int) tap {
	last := end - start - 1
	place = min(max(place-0.5-float64(start), 0), float64(last))
	first := int(place)
	return tap{first, min(first+1, last), float32(place - float64(first))}
}

// onGrid returns where a pixel's centre is.
func (p *Prototypes) onGrid(x, y int) (u, v float64) {
	m, cx, cy := &p.toGrid, float64(x)+0.5, float64(y)+0.5
	return m[0]*cx + m[1]*cy + m[2], m[3]*cx + m[4]*cy + m[5]
}
