// Package preview draws a snapshot as the picture that a model sees. It is not for other programs.
package preview

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"
	"strconv"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

var palette = []color.RGBA{
	{0, 230, 118, 255}, {255, 214, 0, 255}, {64, 196, 255, 255},
	{255, 110, 200, 255}, {255, 145, 0, 255}, {200, 170, 255, 255},
}

// Draw lays a snapshot's rows out in a grid, with its detections on each. It is shrunk to fit a width.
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
	found, _ := snapshot.Detections() // there may be none
	columns := int(math.Ceil(math.Sqrt(float64(t.Shape[0]))))
	scale := min(float64(width)/float64(columns*row.Width), 1)
	size := image.Pt(max(int(float64(row.Width)*scale+1e-6), 1), max(int(float64(row.Height)*scale+1e-6), 1))
	sheet := image.NewRGBA(image.Rect(0, 0, columns*size.X, (t.Shape[0]+columns-1)/columns*size.Y))
	for i, sample := range snapshot.Samples {
		corner := image.Pt(i%columns*size.X, i/columns*size.Y)
		cell := sheet.SubImage(image.Rectangle{Max: size}.Add(corner)).(*image.RGBA)
		paint(cell, row, t.Data[i*row.Bytes():], levels, snapshot.Color == "bgr")
		fromSource := plan.Invert(sample.ToSource)
		for i := range fromSource {
			fromSource[i] *= scale
		}
		for _, detection := range found {
			mark(cell, detection, fromSource)
		}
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

func mark(cell *image.RGBA, detection client.Detection, fromSource [6]float64) {
	const line = 2
	c := plan.Box{Corners: detection.Box}.Mapped(fromSource).Corners
	box := image.Rect(int(c[0]), int(c[1]), int(c[2]+0.5), int(c[3]+0.5)).Add(cell.Rect.Min)
	if !box.Overlaps(cell.Rect) {
		return
	}
	ink := image.NewUniform(palette[max(detection.Class, 0)%len(palette)])
	fill := func(x1, y1, x2, y2 int) { draw.Draw(cell, image.Rect(x1, y1, x2, y2), ink, image.Point{}, draw.Src) }
	fill(box.Min.X, box.Min.Y, box.Max.X, box.Min.Y+line)
	fill(box.Min.X, box.Max.Y-line, box.Max.X, box.Max.Y)
	fill(box.Min.X, box.Min.Y, box.Min.X+line, box.Max.Y)
	fill(box.Max.X-line, box.Min.Y, box.Max.X, box.Max.Y)

	face := basicfont.Face7x13
	label := fmt.Sprintf("%s %.2f", cmp.Or(detection.Name, strconv.Itoa(detection.Class)), detection.Score)
	x, y := max(box.Min.X, cell.Rect.Min.X), max(box.Min.Y-face.Height, cell.Rect.Min.Y)
	fill(x, y, x+font.MeasureString(face, label).Ceil()+2*line, y+face.Height)
	(&font.Drawer{Dst: cell, Src: image.Black, Face: face, Dot: fixed.P(x+line, y+face.Ascent)}).DrawString(label)
}
