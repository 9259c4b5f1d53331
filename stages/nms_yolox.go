package stages

import (
	"math"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

var strides = []int{8, 16, 32}

// cells returns how many the grids over an image have together.
func cells(image plan.Image) (count int) {
	for _, stride := range strides {
		count += (image.Width / stride) * (image.Height / stride)
	}
	return count
}

func readYOLOX(r reply, s *plan.Suppression) bool {
	if !readYOLOv5(r, s) || s.Count != cells(r.image) {
		return false
	}
	if len(s.Boxes.Data) > 0 && s.ScoreCount > 0 {
		s.Boxes = offGrids(s, r.image)
	}
	return true
}

// offGrids returns the boxes in pixels. It leaves out those whose objectness alone is too low. The exponentials are
// taken here, since they differ between devices.
func offGrids(s *plan.Suppression, image plan.Image) plan.Field {
	boxes := make([]float32, s.Rows*s.Count*4)
	least := slices.Min(s.Thresholds)
	for row := range s.Rows {
		i := 0
		for _, stride := range strides {
			across := image.Width / stride
			for cell := range across * (image.Height / stride) {
				if s.Scores.At(row, i, -1) > least {
					box := boxes[(row*s.Count+i)*4:]
					for axis, place := range [2]int{cell % across, cell / across} {
						box[axis] = (s.Boxes.At(row, i, axis) + float32(place)) * float32(stride)
						box[2+axis] = float32(math.Exp(float64(s.Boxes.At(row, i, 2+axis)))) * float32(stride)
					}
				}
				i++
			}
		}
	}
	return fieldOf(tensor.Of(boxes, s.Rows, s.Count, 4), 4)
}
