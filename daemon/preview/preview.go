// Package preview draws a snapshot as the picture that a model sees. It is not for other programs.
package preview

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// View says how a snapshot is shown.
type View struct {
	// Width is what it is shrunk to, if it is wider.
	Width int `json:"width"`
	// Trim leaves out the padding that all its rows have.
	Trim bool `json:"trim,omitempty"`
}

// Draw lays a snapshot's rows out in a grid, with its results on each.
// The snapshot of a clip has only its last frame.
func Draw(snapshot *client.Message, view View) (*image.RGBA, error) {
	t := snapshot.Image()
	levels, _ := tensor.Values[float64](snapshot.Tensors["levels"])
	if len(t.Shape) != 4 || len(t.Data) == 0 || t.Shape[0] != len(snapshot.Samples) || len(levels) != 2*plan.Channels {
		return nil, errors.New("the reply is no snapshot")
	}
	row := plan.Image{Height: t.Shape[1], Width: t.Shape[2], Channels: t.Shape[3], DType: t.DType}
	if snapshot.Layout == "nchw" {
		row = plan.Image{Channels: t.Shape[1], Height: t.Shape[2], Width: t.Shape[3], DType: t.DType, Planar: true}
	}
	if row.Channels != 1 && row.Channels != plan.Channels {
		return nil, fmt.Errorf("a picture cannot have %d channels", row.Channels)
	}
	shown := resultsOf(withDrawableNames(snapshot))
	columns := int(math.Ceil(math.Sqrt(float64(t.Shape[0]))))
	part := image.Rect(0, 0, row.Width, row.Height)
	if view.Trim {
		part = covered(snapshot.Samples, part)
	}
	scale := min(float64(view.Width)/float64(columns*part.Dx()), 1)
	size := image.Pt(max(int(float64(part.Dx())*scale+1e-6), 1), max(int(float64(part.Dy())*scale+1e-6), 1))
	sheet := image.NewRGBA(image.Rect(0, 0, columns*size.X, (t.Shape[0]+columns-1)/columns*size.Y))
	for i, sample := range snapshot.Samples {
		corner := image.Pt(i%columns*size.X, i/columns*size.Y)
		cell := sheet.SubImage(image.Rectangle{Max: size}.Add(corner)).(*image.RGBA)
		paint(cell, row, part, t.Data[i*row.Bytes():], levels, snapshot.Color == "bgr")
		c := newCanvas(cell, sample.ToSource, part.Min, scale)
		shown.draw(c)
		shown.caption(c, i)
	}
	return sheet, nil
}

// covered returns the part of a row in which any sample shows its frame.
func covered(samples []tensor.Sample, row image.Rectangle) (part image.Rectangle) {
	for _, sample := range samples {
		c := newCanvas(&image.RGBA{}, sample.ToSource, image.Point{}, 1)
		box := [4]float32{0, 0, float32(sample.Width), float32(sample.Height)}
		if len(sample.Visible) > 0 {
			box = [4]float32{box[2], box[3], 0, 0}
		}
		for _, corner := range sample.Visible {
			box = [4]float32{min(box[0], corner[0]), min(box[1], corner[1]), max(box[2], corner[0]), max(box[3], corner[1])}
		}
		part = part.Union(c.bounds(box).Intersect(row))
	}
	if part.Empty() {
		return row
	}
	return part
}

// paint fills a cell with a part of a row, and undoes the scaling that the levels tell of.
func paint(cell *image.RGBA, row plan.Image, part image.Rectangle, data []byte, levels []float64, blueFirst bool) {
	source, planes := row.Source(), row.Planes(data)
	picture := source.Picture(&planes)
	width, height := cell.Rect.Dx(), cell.Rect.Dy()
	for y := range height {
		for x := range width {
			var shown [plan.Channels]uint8
			from := part.Min.Add(image.Pt((2*x+1)*part.Dx()/(2*width), (2*y+1)*part.Dy()/(2*height)))
			for c, value := range picture(from.X, from.Y) {
				black, white := levels[c%row.Channels], levels[plan.Channels+c%row.Channels]
				shown[c] = uint8(min(max(255*(value-black)/(white-black)+0.5, 0), 255))
			}
			if blueFirst {
				shown[0], shown[2] = shown[2], shown[0]
			}
			cell.SetRGBA(cell.Rect.Min.X+x, cell.Rect.Min.Y+y, color.RGBA{shown[0], shown[1], shown[2], 255})
		}
	}
}
