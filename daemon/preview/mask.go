package preview

import (
	"image"
	"image/color"
	"math"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/runs"
	"github.com/streamd-io/streamd/tensor"
)

// mask stays in spans, since a frame's worth of pixels for each of hundreds of objects would be too much.
type mask struct {
	columns map[int][]runs.Span
	bounds  image.Rectangle
}

// maskOf returns an empty mask for a detection with none, or with a broken one.
func maskOf(detection client.Detection, frame image.Point) (m mask) {
	lengths, _ := tensor.Values[int32](detection.Tensor("masks"))
	spans, err := runs.Spans(lengths, frame)
	if err != nil {
		return m
	}
	m.columns = map[int][]runs.Span{}
	for span := range spans {
		m.columns[span.X] = append(m.columns[span.X], span)
		m.bounds = m.bounds.Union(image.Rect(span.X, span.Top, span.X+1, span.Bottom))
	}
	return m
}

func (m mask) covers(p point) bool {
	y := int(math.Floor(p[1]))
	for _, span := range m.columns[int(math.Floor(p[0]))] {
		if y < span.Bottom {
			return y >= span.Top
		}
	}
	return false
}

// tint mixes the ink into each pixel whose middle shows the mask.
func (m mask) tint(c canvas, ink color.RGBA) {
	b := m.bounds
	area := c.bounds([4]float32{float32(b.Min.X), float32(b.Min.Y), float32(b.Max.X), float32(b.Max.Y)}).Intersect(c.Rect)
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			if m.covers(apply(c.toSource, point{float64(x) + 0.5, float64(y) + 0.5})) {
				was := c.RGBAAt(x, y)
				c.SetRGBA(x, y, color.RGBA{was.R/2 + ink.R/2, was.G/2 + ink.G/2, was.B/2 + ink.B/2, 255})
			}
		}
	}
}
