// Package motion tells the frames that show a change from those of a still scene. It is not for other programs.
package motion

import (
	"image"
	"slices"

	"github.com/streamd-io/streamd/internal/ceil"
	"github.com/streamd-io/streamd/tensor"
)

const (
	mostCells = 80 // along a frame's longer side
	sideStep  = 8  // a cell's side is a multiple, so that its lines are whole words
	perLevel  = 16 // a cell's value, for each level of 255
)

// Download copies rows of a plane from a GPU, so many bytes of each, until to is full.
type Download func(to []byte, from tensor.Plane, rowBytes int) error

// Sketch has the mean luma of a frame's cells, each taken from two lines of pixels.
// The last cell of a row or a column may overlap the one before.
type Sketch struct {
	format              tensor.Format
	side, columns, rows int
	lines               int // that are sampled
	cells               []uint16
	sums                []uint32 // of each cell, while it is drawn
	downloaded          []byte
}

func (s *Sketch) layOut(format tensor.Format) {
	s.format, s.side = format, sideStep*ceil.Div(max(format.Width, format.Height), sideStep*mostCells)
	s.lines = ceil.Div(format.Height-s.firstLine(), s.side/2)
	s.columns, s.rows = ceil.Div(format.Width, s.side), ceil.Div(s.lines, 2)
	s.cells, s.sums = make([]uint16, s.columns*s.rows), make([]uint32, s.columns*s.rows)
}

func (s *Sketch) firstLine() int { return min(s.side/4, s.format.Height/2) }

// linesIn returns the two sampled lines of a row of cells.
func (s *Sketch) linesIn(row int) (upper, lower int) {
	lower = min(2*row+1, s.lines-1)
	return max(lower-1, 0), lower
}

// Draw makes it the sketch of a frame.
func (s *Sketch) Draw(frame *tensor.Frame, download Download) error {
	if frame.Format != s.format {
		s.layOut(frame.Format)
	}
	channels := s.format.Components[:1]
	if s.format.Model == tensor.RGB { // which has no luma, and green makes half of that
		c := s.format.Components
		channels = []tensor.Component{c[0], c[1], c[1], c[2]}
	}
	var planes [len(frame.Planes)]tensor.Plane
	for _, c := range channels {
		var err error
		if planes[c.Plane], err = s.linesOf(frame.Planes[c.Plane], c, download); err != nil {
			return err
		}
	}
	samples := 0
	for _, c := range channels {
		samples += s.addLines(planes[c.Plane].Data[c.Offset:], planes[c.Plane].Stride, c.Step)
	}
	s.takeMeans(samples)
	return nil
}

// linesOf returns a plane on the host that has only the sampled lines.
func (s *Sketch) linesOf(plane tensor.Plane, c tensor.Component, download Download) (tensor.Plane, error) {
	start, stride := s.firstLine()*plane.Stride, s.side/2*plane.Stride
	if plane.Device == 0 {
		return tensor.Plane{Data: plane.Data[start:], Stride: stride}, nil
	}
	rowBytes := s.format.Width * c.Step
	s.downloaded = slices.Grow(s.downloaded[:0], s.lines*rowBytes)[:s.lines*rowBytes]
	onDevice := tensor.Plane{Device: plane.Device + uintptr(start), Stride: stride}
	return tensor.Plane{Data: s.downloaded, Stride: rowBytes}, download(s.downloaded, onDevice, rowBytes)
}

// bounds returns the box around a cell's samples, in the upright frame.
func (s *Sketch) bounds(cell int) image.Rectangle {
	f := &s.format
	upper, lower := s.linesIn(cell / s.columns)
	right := min((cell%s.columns+1)*s.side, f.Width)
	x0, x1 := max(right-s.side, 0), right
	y0, y1 := s.firstLine()+upper*s.side/2, s.firstLine()+lower*s.side/2+1
	if f.Orientation.FlipX {
		x0, x1 = f.Width-x1, f.Width-x0
	}
	if f.Orientation.FlipY {
		y0, y1 = f.Height-y1, f.Height-y0
	}
	if f.Orientation.Transpose {
		return image.Rect(y0, x0, y1, x1)
	}
	return image.Rect(x0, y0, x1, y1)
}
