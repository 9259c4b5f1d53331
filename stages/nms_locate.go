package stages

import (
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// view is how a row of a reply lies in its frame.
type view struct {
	row      int
	size     [2]int     // of the frame
	toSource [6]float64 // from the reply's units
}

func (v *view) point(x, y float64) [2]float64 {
	m := &v.toSource
	return [2]float64{m[0]*x + m[1]*y + m[2], m[3]*x + m[4]*y + m[5]}
}

func (v *view) clip(axis int, value float32) float32 {
	return min(max(value, 0), float32(v.size[axis]))
}

// sighting is a box in the frame, and the row that saw it.
type sighting struct {
	plan.Box
	*view
	outline *outline // of an oriented box
	spread  gaussian // of that
	// parts are the sightings that merge_within has joined, as they were, this one first.
	parts []sighting
}

// locate returns the boxes of one frame in its own pixels, given those that each of its rows has kept.
func (s *nms) locate(c *candidates, rows [][]plan.Box, samples []tensor.Sample) []sighting {
	var seen, kept []sighting
	unit := c.unit()
	for row, boxes := range rows {
		m := samples[row].ToSource
		m[0], m[1], m[3], m[4] = m[0]*unit[0], m[1]*unit[1], m[3]*unit[0], m[4]*unit[1]
		v := &view{row, [2]int{samples[row].Width, samples[row].Height}, m}
		for _, box := range boxes {
			next := sighting{Box: box.Mapped(m), view: v}
			if c.oriented {
				c.orient(&next)
			}
			for i, value := range next.Corners {
				next.Corners[i] = v.clip(i%2, value)
			}
			seen = append(seen, next)
		}
	}
	if len(rows) == 1 {
		return seen
	}
	slices.SortStableFunc(seen, func(a, b sighting) int { return plan.ByScore(a.Box, b.Box) })
	for i := range min(len(seen), s.MaxCandidates) {
		if !s.absorbs(kept, &seen[i]) && len(kept) < s.MaxDetections {
			kept = append(kept, seen[i])
		}
	}
	return kept
}

// absorbs reports whether another row has seen the same object better. Within a row, that is settled.
func (s *nms) absorbs(kept []sighting, next *sighting) bool {
	iou := s.iou()
	overlaps := func(better *sighting) bool { return better.IoU(&next.Box) > iou }
	if next.outline != nil {
		reach := reachOf(iou)
		overlaps = func(better *sighting) bool { return better.spread.isWithin(reach, &next.spread) }
	}
	for i := range kept {
		switch better := &kept[i]; {
		case better.row == next.row || !s.Agnostic && better.Class != next.Class:
		case s.MergeWithin == nil:
			if overlaps(better) {
				return true
			}
		case overlaps(better) || float64(better.Overlap(&next.Box)/min(better.Area(), next.Area())) > *s.MergeWithin:
			better.join(next)
			return true
		}
	}
	return false
}

func (s *sighting) join(other *sighting) {
	if s.parts == nil {
		s.parts = []sighting{*s}
	}
	s.parts = append(s.parts, *other)
	for axis := range 2 {
		s.Corners[axis] = min(s.Corners[axis], other.Corners[axis])
		s.Corners[2+axis] = max(s.Corners[2+axis], other.Corners[2+axis])
	}
}
