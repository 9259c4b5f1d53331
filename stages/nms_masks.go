package stages

import (
	"fmt"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/stages/mask"
	"github.com/streamd-io/streamd/tensor"
)

// The limits for one frame. 300 smooth masks that each fill a 4K frame take under half of each.
const (
	maxMaskRuns  = 1 << 23
	maxMaskSteps = 1 << 30
)

// readSegments takes the number of coefficients from the prototypes, since models can be built with others than 32.
func readSegments(c *candidates) bool {
	head, found := c.findPrototypes()
	return found && c.inOne(head, true, 4, c.prototypes.Shape[1])
}

// findPrototypes returns the reply's other tensor.
func (c *candidates) findPrototypes() (head tensor.Tensor, found bool) {
	head = c.tensors[c.find("output0", 0, c.shaped(-1, -1))]
	c.prototypes = c.tensors[c.find("output1", 1, c.shaped(-1, -1, -1))]
	if !c.fits(head, -1, -1) {
		head, c.prototypes = c.prototypes, head
	}
	shape := c.prototypes.Shape
	return head, c.fits(c.prototypes, -1, -1, -1) && min(shape[1], shape[2], shape[3]) > 0
}

// masksOf gives each box its mask as run lengths. Boxes that were joined have the union of theirs.
func masksOf(c *candidates, kept []sighting) (map[string]tensor.Tensor, error) {
	const advice = "raise score, or lower max_detections"
	prototypes := make([]*mask.Prototypes, c.Rows)
	parts, steps := make([][]mask.Mask, len(kept)), 0
	for i, whole := range kept {
		if whole.parts == nil {
			whole.parts = kept[i : i+1]
		}
		for _, part := range whole.parts {
			if prototypes[part.row] == nil {
				prototypes[part.row] = c.prototypesOf(part.view)
			}
			weights := make([]float32, c.prototypes.Shape[1])
			for k := range weights {
				weights[k] = c.extras.At(part.row, int(part.Index), k)
			}
			next := prototypes[part.row].Mask(weights, part.Corners)
			parts[i] = append(parts[i], next)
			steps += next.Steps()
		}
	}
	if steps > maxMaskSteps {
		return nil, fmt.Errorf("the masks of these %d boxes take %d steps to make, and the limit for a frame is %d; %s",
			len(kept), steps, maxMaskSteps, advice)
	}
	var encoder mask.Encoder
	runs, room := make([][]int32, len(kept)), maxMaskRuns
	for i := range kept {
		if runs[i] = encoder.Encode(parts[i], room); runs[i] == nil {
			return nil, fmt.Errorf("the masks of these %d boxes have more than %d runs, which is the limit for a frame; %s",
				len(kept), maxMaskRuns, advice)
		}
		room -= len(runs[i])
	}
	tensors := map[string]tensor.Tensor{}
	rows.Put(tensors, "masks", runs)
	return tensors, nil
}

func (c *candidates) prototypesOf(v *view) *mask.Prototypes {
	t, unit := c.prototypes, c.unit()
	size, height, width := len(t.Data)/c.Rows, t.Shape[2], t.Shape[3]
	across := float64(c.image.Width) / float64(width) / unit[0]
	down := float64(c.image.Height) / float64(height) / unit[1]
	m := v.toSource
	m[0], m[1], m[3], m[4] = m[0]*across, m[1]*down, m[3]*across, m[4]*down
	return mask.New(floatsOf(t.Data[v.row*size:][:size], t.DType), [2]int{width, height}, m, v.size)
}
