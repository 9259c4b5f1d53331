package tensor

import (
	"math"
	"strings"
)

// MapBox takes x1, y1, x2, y2 in the upright source frame of a row to the box that holds it in the image. It is clipped
// to the image, so one that lies outside has no area.
func (m *Message) MapBox(row int, box [4]float64) [4]float64 {
	shape, t := m.Tensors["image"].Shape, m.Samples[row].ToSource
	width, height := float64(shape[strings.IndexByte(m.Layout, 'w')]), float64(shape[strings.IndexByte(m.Layout, 'h')])
	det := t[0]*t[4] - t[1]*t[3]
	mapped := [4]float64{math.Inf(1), math.Inf(1), 0, 0}
	for corner := range 4 {
		u, v := box[corner&2]-t[2], box[corner&1*2+1]-t[5]
		x, y := min(max((t[4]*u-t[1]*v)/det, 0), width), min(max((t[0]*v-t[3]*u)/det, 0), height)
		mapped = [4]float64{min(mapped[0], x), min(mapped[1], y), max(mapped[2], x), max(mapped[3], y)}
	}
	return mapped
}
