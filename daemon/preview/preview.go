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

// Draw lays a snapshot's rows out in a grid, with its results on each. It is shrunk to fit a width.
// The snapshot of a clip has only its last frame.
func Draw(snapshot *client.Message, width int) (*image.RGBA, error) {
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
	scale := min(float64(width)/float64(columns*row.Width), 1)
	size := image.Pt(max(int(float64(row.Width)*scale+1e-6), 1), max(int(float64(row.Height)*scale+1e-6), 1))
	sheet := image.NewRGBA(image.Rect(0, 0, columns*size.X, (t.Shape[0]+columns-1)/columns*size.Y))
	for i, sample := range snapshot.Samples {
		corner := image.Pt(i%columns*size.X, i/columns*size.Y)
		cell := sheet.SubImage(image.Rectangle{Max: size}.Add(corner)).(*image.RGBA)
		paint(cell, row, t.Data[i*row.Bytes():], levels, snapshot.Color == "bgr")
		c := newCanvas(cell, sample.ToSource, scale)
		shown.draw(c)
		shown.caption(c, i)
	}
	return sheet, nil
}

// paint undoes the scaling that the levels tell of.
func paint(cell *image.RGBA, row plan.Image, data []byte, levels []float64, blueFirst bool) {
	source, planes := row.Source(), row.Planes(data)
	picture := source.Picture(&planes)
	width, height := cell.Rect.Dx(), cell.Rect.Dy()
	for y := range height {
		for x := range width {
			var shown [plan.Channels]uint8
			for c, value := range picture((2*x+1)*row.Width/(2*width), (2*y+1)*row.Height/(2*height)) {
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
