package stages

import (
	"math"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

var strides = []int{8, 16, 32}

// cells returns how many the grids over an image have together. YOLOv8's are the same.
func cells(image plan.Image) (count int) {
	for _, stride := range strides {
		count += (image.Width / stride) * (image.Height / stride)
	}
	return count
}

// isOnGrids reports whether an extent is that of YOLO's candidates, with one anchor to a cell or three.
// A small one could be so by chance.
func (r reply) isOnGrids(extent int) bool {
	return extent > 1000 && (extent == cells(r.image) || extent == 3*cells(r.image))
}

func readYOLOX(c *candidates) bool { return readYOLOv5(c) && c.Count == cells(c.image) }

// pickYOLOX decodes the boxes here, since exponentials differ between devices.
// It passes over those whose objectness alone is too low.
func pickYOLOX(c *candidates, executor plan.Executor) ([][]plan.Box, error) {
	boxes := make([]float32, c.Rows*c.Count*4)
	least := slices.Min(c.Thresholds)
	for row := range c.Rows {
		i := 0
		for _, stride := range strides {
			across := c.image.Width / stride
			for cell := range across * (c.image.Height / stride) {
				if !c.probabilities || c.Scores.At(row, i, -1) > least {
					offTheGrid(boxes[(row*c.Count+i)*4:], c.box(row, i), [2]int{cell % across, cell / across}, float32(stride))
				}
				i++
			}
		}
	}
	work := c.Suppression
	work.Boxes = fieldOf(tensor.Of(boxes, c.Rows, c.Count, 4))
	return c.suppressOn(executor, work)
}

func offTheGrid(box []float32, raw [4]float32, cell [2]int, stride float32) {
	for axis, place := range cell {
		box[axis] = (raw[axis] + float32(place)) * stride
		box[2+axis] = float32(math.Exp(float64(raw[2+axis]))) * stride
	}
}
