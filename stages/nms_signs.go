package stages

import (
	"math"
	"slices"
)

// extent returns the greatest magnitude among a candidate's first four values, or NaN if one is not finite.
func (c *candidates) extent(row, i int) float32 {
	v := c.box(row, i)
	greatest := max(v[0], v[1], v[2], v[3], -min(v[0], v[1], v[2], v[3]))
	return greatest + 0*greatest
}

func isFractional(value float32) bool { return math.Abs(math.Mod(float64(value), 1)) > 0 }

var inFractions = sign{
	fault: fault{"boxes in pixels (for fractions, write normalized: true)", "boxes under 2 pixels"},
	marks: func(c *candidates, row, i int) bool {
		box := c.box(row, i)
		return !c.fractions && c.image.Width >= 16 && c.extent(row, i) < 2 && slices.ContainsFunc(box[:], isFractional)
	},
}

// unnamedFractions tells DETR's outputs from those of boxes where only their shapes have been seen.
var unnamedFractions = sign{
	fault: inFractions.fault,
	marks: func(c *candidates, row, i int) bool {
		_, isNamed := c.tensors["boxes"]
		_, isList := c.tensors["0"]
		return !isNamed && !isList && inFractions.marks(c, row, i)
	},
}

var inPixels = sign{
	fault: fault{"boxes in fractions of the tensor's size", "boxes in pixels"},
	marks: func(c *candidates, row, i int) bool { return c.fractions && c.extent(row, i) > 4 },
}

// maxOffset is more cells than a box of yolox lies from its own, and more than the logarithm of any size.
const maxOffset = 16

var inCells = sign{
	fault: fault{"boxes in pixels", "boxes in the cells of grids"},
	marks: func(c *candidates, row, i int) bool {
		return !c.fractions && c.Count == cells(c.image) && c.extent(row, i) < min(maxOffset, float32(c.image.Width)/4)
	},
}

var offGrid = sign{
	fault: fault{"boxes in those cells", "boxes in pixels"},
	marks: func(c *candidates, row, i int) bool { return c.extent(row, i) >= maxOffset },
}

var scoreForClass = sign{
	fault: fault{"a class's number last", "fractions there"},
	marks: func(c *candidates, row, i int) bool { return isFractional(c.labels.At(row, i, 0)) },
}

var classForScore = sign{
	fault: fault{"a class's score last", "corners, a score and a class's number"},
	marks: func(c *candidates, row, i int) bool {
		box, last := c.box(row, i), c.Scores.At(row, i, 0)
		isClass := last == 0 || last == 1 && c.Count >= 100
		return c.ScoreCount == 1 && c.Count <= mostQueries && isClass && box[2] > box[0] && box[3] > box[1]
	},
}

var scoresForKeypoints = sign{
	fault: fault{"keypoints in pixels", "scores in their place"},
	marks: func(c *candidates, row, i int) bool {
		greatest := float32(0)
		for point := 0; point < c.keypoints && greatest <= 1; point++ {
			x, y, _ := c.keypoint(row, i, point)
			greatest = max(greatest, x, y)
		}
		return !c.fractions && greatest > 0 && greatest <= 1
	},
}

const (
	// manyQueries are enough for most of them to find nothing.
	manyQueries = 50
	// mostQueries are as many as a model gives that has picked its own boxes.
	mostQueries = 1000
)

// tally counts a row's queries whose best logit is the last, and those that have no positive one.
func (c *candidates) tally(row int) (last, negative int) {
	for i := range c.Count {
		best, logit := c.bestOf(row, i, c.ScoreCount)
		if best == c.ScoreCount-1 {
			last++
		}
		if logit < 0 {
			negative++
		}
	}
	return last, negative
}

// ofAllQueries returns a sign that marks every candidate or none, by the tally of the first row.
func ofAllQueries(why fault, marks func(last, negative, count int) bool) sign {
	return sign{fault: why, marksAll: func(c *candidates) bool {
		if !c.logits || c.Count < manyQueries || c.ScoreCount < 2 {
			return false
		}
		last, negative := c.tally(0)
		return marks(last, negative, c.Count)
	}}
}

var lacksNoObject = ofAllQueries(
	fault{`a last class for "no object"`, "negative logits for most queries, and no such class"},
	func(last, negative, count int) bool { return last < count/10 && negative > count/2 },
)

var hasNoObject = ofAllQueries(
	fault{"negative logits where there is no object", `a last class for "no object"`},
	func(last, negative, count int) bool { return last > count/2 && negative == 0 },
)
