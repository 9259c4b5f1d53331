package plan

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/streamd-io/streamd/tensor"
)

// Field is where some values of each candidate lie in a tensor. Its numbers count elements.
// An executor reads only float32 and float16.
type Field struct {
	Data                      []byte
	DType                     tensor.DType
	Offset, Row, Step, Stride int // Step is to the next candidate, and Stride to its next value
}

// At returns a value of a candidate.
func (f *Field) At(row, candidate, value int) float32 {
	place := f.Offset + row*f.Row + candidate*f.Step + value*f.Stride
	if f.DType == tensor.Float32 {
		return math.Float32frombits(binary.LittleEndian.Uint32(f.Data[4*place:]))
	}
	return float32(Load(f.Data[place*f.DType.Size():], f.DType))
}

// Suppression is the work of nms on one reply: for each of its rows, to decode candidates, rank them and suppress.
type Suppression struct {
	Rows, Count int // Count is of candidates in a row, and at least 1
	Boxes       Field
	Centered    bool // a box is cx, cy, w, h, not its corners
	Scores      Field
	ScoreCount  int     // the best counts, and its place is the class
	Objectness  bool    // the value before the scores multiplies them
	Classes     []int32 // of each candidate, if there is one score; a negative one drops it

	// Thresholds has one for each class, and its last serves all later classes too.
	Thresholds                   []float32
	IoU                          float32
	Agnostic                     bool
	MaxCandidates, MaxDetections int
}

// Box is a detection.
type Box struct {
	Corners [4]float32 // x1, y1, x2, y2
	Score   float32
	Class   int32
	Index   int32 // of its candidate, in its row of the reply
}

// Area is torchvision's. The conversions, here and below, keep a compiler from fusing a product with a sum.
func (b *Box) Area() float32 {
	return float32((b.Corners[2] - b.Corners[0]) * (b.Corners[3] - b.Corners[1]))
}

// Overlap returns the area that two boxes share.
func (b *Box) Overlap(other *Box) float32 {
	side := func(axis int) float32 {
		return max(min(b.Corners[2+axis], other.Corners[2+axis])-max(b.Corners[axis], other.Corners[axis]), 0)
	}
	return float32(side(0) * side(1))
}

// IoU returns the overlap's share of the union.
func (b *Box) IoU(other *Box) float32 {
	overlap := b.Overlap(other)
	return overlap / (b.Area() + other.Area() - overlap)
}

// Mapped returns the upright box around b's corners, once (x, y) has become (ax+by+c, dx+ey+f).
func (b Box) Mapped(m [6]float64) Box {
	x1, y1, x2, y2 := float64(b.Corners[0]), float64(b.Corners[1]), float64(b.Corners[2]), float64(b.Corners[3])
	for axis := range 2 {
		byX, byY, offset := m[3*axis], m[3*axis+1], m[3*axis+2]
		b.Corners[axis] = float32(min(byX*x1, byX*x2) + min(byY*y1, byY*y2) + offset)
		b.Corners[2+axis] = float32(max(byX*x1, byX*x2) + max(byY*y1, byY*y2) + offset)
	}
	return b
}

// RoundDown gives the float32 that others exceed exactly when they exceed a threshold of float64, as torchvision's is.
func RoundDown(threshold float64) float32 {
	rounded := float32(threshold)
	if float64(rounded) > threshold {
		return math.Nextafter32(rounded, -1)
	}
	return rounded
}

// ByScore orders boxes from the best to the worst.
func ByScore(a, b Box) int { return cmp.Compare(b.Score, a.Score) }

// Reference defines the result.
func (s *Suppression) Reference() [][]Box {
	rows := make([][]Box, s.Rows)
	for row := range rows {
		var candidates []Box
		for i := range s.Count {
			if box, ok := s.candidate(row, i); ok {
				candidates = append(candidates, box)
			}
		}
		slices.SortStableFunc(candidates, ByScore)
		for _, box := range candidates[:min(len(candidates), s.MaxCandidates)] {
			suppresses := func(kept Box) bool { return (s.Agnostic || kept.Class == box.Class) && kept.IoU(&box) > s.IoU }
			if len(rows[row]) < s.MaxDetections && !slices.ContainsFunc(rows[row], suppresses) {
				rows[row] = append(rows[row], box)
			}
		}
	}
	return rows
}

// IsFinite reports whether a value is neither NaN nor infinite.
func IsFinite(value float32) bool { return math.Abs(float64(value)) <= math.MaxFloat32 }

func (s *Suppression) candidate(row, i int) (box Box, ok bool) {
	box.Index = int32(i)
	for class := range s.ScoreCount {
		score := s.Scores.At(row, i, class)
		if !IsFinite(score) {
			return box, false
		}
		if class == 0 || score > box.Score {
			box.Score, box.Class = score, int32(class)
		}
	}
	if s.Objectness {
		box.Score *= s.Scores.At(row, i, -1)
	}
	if s.Classes != nil {
		box.Class = s.Classes[row*s.Count+i]
	}
	for axis := range 2 {
		first, second := s.Boxes.At(row, i, axis), s.Boxes.At(row, i, 2+axis)
		if s.Centered {
			half := float32(second / 2)
			first, second = first-half, first+half
		}
		box.Corners[axis], box.Corners[2+axis] = first, second
		if !IsFinite(first) || !IsFinite(second) {
			return box, false
		}
	}
	last := len(s.Thresholds) - 1
	return box, IsFinite(box.Score) && box.Class >= 0 && box.Score > s.Thresholds[min(int(box.Class), last)]
}
