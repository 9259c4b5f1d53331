package stages

import (
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// sighting is a box in the frame, and the row that saw it.
type sighting struct {
	plan.Box
	row int
}

// locate returns the boxes of one frame in its own pixels, given those that each of its rows has kept.
func (s *nms) locate(rows [][]plan.Box, image plan.Image, samples []tensor.Sample) []plan.Box {
	unit := [2]float64{1, 1}
	if s.Normalized || s.Format == "detr" {
		unit = [2]float64{float64(image.Width), float64(image.Height)}
	}
	var seen, kept []sighting
	for row, boxes := range rows {
		for _, box := range boxes {
			seen = append(seen, sighting{toSource(box, unit, &samples[row]), row})
		}
	}
	slices.SortStableFunc(seen, func(a, b sighting) int { return plan.ByScore(a.Box, b.Box) })
	for _, next := range seen[:min(len(seen), s.MaxCandidates)] {
		if (len(rows) == 1 || !s.absorbs(kept, next)) && len(kept) < s.MaxDetections {
			kept = append(kept, next)
		}
	}
	boxes := make([]plan.Box, len(kept))
	for i := range kept {
		boxes[i] = kept[i].Box
	}
	return boxes
}

// absorbs reports whether another row has seen the same object better. Within a row, that is settled.
func (s *nms) absorbs(kept []sighting, next sighting) bool {
	iou := s.iou()
	for i := range kept {
		switch better := &kept[i]; {
		case better.row == next.row || !s.Agnostic && better.Class != next.Class:
		case better.IoU(&next.Box) > iou && s.MergeWithin == nil:
			return true
		case s.MergeWithin != nil && (better.IoU(&next.Box) > iou ||
			float64(better.Overlap(&next.Box)/min(better.Area(), next.Area())) > *s.MergeWithin):
			for axis := range 2 {
				better.Corners[axis] = min(better.Corners[axis], next.Corners[axis])
				better.Corners[2+axis] = max(better.Corners[2+axis], next.Corners[2+axis])
			}
			return true
		}
	}
	return false
}

func toSource(box plan.Box, unit [2]float64, sample *tensor.Sample) plan.Box {
	m := sample.ToSource
	m[0], m[1], m[3], m[4] = m[0]*unit[0], m[1]*unit[1], m[3]*unit[0], m[4]*unit[1]
	box = box.Mapped(m)
	for i, limit := range [...]int{sample.Width, sample.Height, sample.Width, sample.Height} {
		box.Corners[i] = min(max(box.Corners[i], 0), float32(limit))
	}
	return box
}
