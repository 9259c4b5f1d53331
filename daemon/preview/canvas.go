package preview

import (
	"image"
	"image/color"
	"image/draw"
	"math"

	"github.com/streamd-io/streamd/internal/plan"
)

const stroke = 2

type point = [2]float64

// canvas is a cell of the grid. It is drawn on in the frame's pixels, wherever the cell shows those.
type canvas struct {
	*image.RGBA
	fromSource, toSource [6]float64
}

// newCanvas is for a cell that shows a row from a corner on, at a scale.
func newCanvas(cell *image.RGBA, toSource [6]float64, corner image.Point, scale float64) canvas {
	fromSource := plan.Invert(toSource)
	fromSource[2] -= float64(corner.X)
	fromSource[5] -= float64(corner.Y)
	for i := range fromSource {
		fromSource[i] *= scale
	}
	fromSource[2] += float64(cell.Rect.Min.X)
	fromSource[5] += float64(cell.Rect.Min.Y)
	return canvas{cell, fromSource, plan.Invert(fromSource)}
}

func apply(m [6]float64, p point) point {
	return point{m[0]*p[0] + m[1]*p[1] + m[2], m[3]*p[0] + m[4]*p[1] + m[5]}
}

// place returns the pixel that shows a point. One that is far away, or no number, stays outside.
func (c canvas) place(p point) image.Point {
	const far = 1 << 24
	p = apply(c.fromSource, p)
	if math.IsNaN(p[0] + p[1]) {
		return image.Pt(-far, -far)
	}
	return image.Pt(int(math.Round(min(max(p[0], -far), far))), int(math.Round(min(max(p[1], -far), far))))
}

// bounds returns the pixels that hold a box.
func (c canvas) bounds(box [4]float32) image.Rectangle {
	at := func(x, y int) image.Point { return c.place(point{float64(box[x]), float64(box[y])}) }
	falling, rising := image.Rectangle{at(0, 1), at(2, 3)}.Canon(), image.Rectangle{at(0, 3), at(2, 1)}.Canon()
	return image.Rect(min(falling.Min.X, rising.Min.X), min(falling.Min.Y, rising.Min.Y),
		max(falling.Max.X, rising.Max.X), max(falling.Max.Y, rising.Max.Y))
}

func (c canvas) fill(area image.Rectangle, ink color.RGBA) {
	draw.Draw(c.RGBA, area, image.NewUniform(ink), image.Point{}, draw.Src)
}

func (c canvas) frame(box image.Rectangle, ink color.RGBA) {
	c.fill(image.Rect(box.Min.X, box.Min.Y, box.Max.X, box.Min.Y+stroke), ink)
	c.fill(image.Rect(box.Min.X, box.Max.Y-stroke, box.Max.X, box.Max.Y), ink)
	c.fill(image.Rect(box.Min.X, box.Min.Y, box.Min.X+stroke, box.Max.Y), ink)
	c.fill(image.Rect(box.Max.X-stroke, box.Min.Y, box.Max.X, box.Max.Y), ink)
}

func (c canvas) dot(at image.Point, radius int, ink color.RGBA) {
	for y := at.Y - radius; y < at.Y+radius; y++ {
		for x := at.X - radius; x < at.X+radius; x++ {
			c.SetRGBA(x, y, ink)
		}
	}
}

// line returns the first pixel of a line that the cell shows, if it shows any. It walks only that part.
func (c canvas) line(a, b point, ink color.RGBA) (first image.Point, isSeen bool) {
	from, to := apply(c.fromSource, a), apply(c.fromSource, b)
	low, high := c.Rect.Min.Sub(image.Pt(1, 1)), c.Rect.Max.Add(image.Pt(1, 1)) // a line on the edge is half seen
	limits := [2]point{{float64(low.X), float64(high.X)}, {float64(low.Y), float64(high.Y)}}
	begin, end := 0.0, 1.0
	for axis, limit := range limits {
		way := to[axis] - from[axis]
		enters, leaves := (limit[0]-from[axis])/way, (limit[1]-from[axis])/way // infinite along the other axis
		begin, end = max(begin, min(enters, leaves)), min(end, max(enters, leaves))
	}
	length := (end - begin) * max(math.Abs(to[0]-from[0]), math.Abs(to[1]-from[1]))
	if isSeen = begin <= end && length >= 0; !isSeen { // NaN is not seen either
		return first, false
	}
	steps := min(int(math.Ceil(length)), c.Rect.Dx()+c.Rect.Dy()+2)
	for step := steps; step >= 0; step-- {
		t := begin + (end-begin)*float64(step)/float64(max(steps, 1))
		first = c.place(point{a[0] + t*(b[0]-a[0]), a[1] + t*(b[1]-a[1])})
		c.dot(first, stroke/2, ink)
	}
	return first, true
}

// path joins points, and returns what line does.
func (c canvas) path(points []point, isClosed bool, ink color.RGBA) (first image.Point, isSeen bool) {
	for i, from := range points {
		if i == len(points)-1 && !isClosed {
			break
		}
		if at, ok := c.line(from, points[(i+1)%len(points)], ink); ok && !isSeen {
			first, isSeen = at, true
		}
	}
	return first, isSeen
}
