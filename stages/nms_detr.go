package stages

import (
	"math"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// readQueries reads logits and boxes as transformers' models give them.
func readQueries(c *candidates) bool {
	name := c.find("pred_boxes", 1, c.shaped(-1, 4))
	boxes := c.tensors[name]
	if !c.fits(boxes, -1, 4) {
		return false
	}
	isLogits := c.shaped(boxes.Shape[1], -1)
	logits := c.tensors[c.find("logits", 0, isLogits, name, "scores")]
	if !isLogits(logits) {
		return false
	}
	c.Count, c.ScoreCount, c.classes = boxes.Shape[1], logits.Shape[2], logits.Shape[2]
	c.Boxes, c.Scores = fieldOf(boxes), fieldOf(logits)
	c.Centered, c.fractions, c.IoU = true, true, suppressNothing
	c.logits, c.probabilities = true, false
	return true
}

// readDETR leaves out the last class, which is "no object".
func readDETR(c *candidates) bool {
	ok := readQueries(c)
	c.classes--
	return ok && c.classes > 0
}

// bestOf returns the first of a candidate's best scores among so many.
func (c *candidates) bestOf(row, i, classes int) (best int, score float32) {
	for class := range classes {
		if next := c.Scores.At(row, i, class); class == 0 || next > score {
			best, score = class, next
		}
	}
	return best, score
}

// pickDETR takes the softmax here, since exponentials differ between devices.
func pickDETR(c *candidates, executor plan.Executor) ([][]plan.Box, error) {
	scores, work := make([]float32, c.Rows*c.Count), c.Suppression
	work.Classes = make([]int32, len(scores))
	for at := range scores {
		row, i := at/c.Count, at%c.Count
		best, logit := c.bestOf(row, i, c.classes)
		sum := 0.0
		for class := range c.ScoreCount {
			sum += math.Exp(float64(c.Scores.At(row, i, class)) - float64(logit))
		}
		scores[at], work.Classes[at] = float32(1/sum), int32(best)
	}
	work.Scores, work.ScoreCount = fieldOf(tensor.Of(scores, c.Rows, c.Count)), 1
	return c.suppressOn(executor, work)
}

func readRTDETR(c *candidates) bool {
	c.fractions, c.IoU = true, suppressNothing
	return c.inOne(c.only(), false, 4, 0) && !c.isOnGrids(c.Count) || readQueries(c)
}

func pickRTDETR(c *candidates, executor plan.Executor) ([][]plan.Box, error) {
	if !c.logits {
		return c.suppress(executor)
	}
	rows := make([][]plan.Box, c.Rows)
	for row := range rows {
		for _, box := range c.bestPairs(row) {
			box.Score = float32(1 / (1 + math.Exp(-float64(box.Score))))
			v := c.box(row, int(box.Index))
			box.Corners = [4]float32{v[0] - v[2]/2, v[1] - v[3]/2, v[0] + v[2]/2, v[1] + v[3]/2}
			passes := box.Score > c.Thresholds[min(int(box.Class), len(c.Thresholds)-1)]
			if passes && allFinite(box.Corners[:]...) && len(rows[row]) < c.MaxDetections {
				rows[row] = append(rows[row], box)
			}
		}
	}
	return rows, nil
}

// bestPairs returns as many pairs of a query and a class as there are queries, with their logits as scores.
// It leaves out those that can pass no threshold.
func (c *candidates) bestPairs(row int) (pairs []plan.Box) {
	most := min(c.Count, c.MaxCandidates)
	keepBest := func() {
		slices.SortStableFunc(pairs, plan.ByScore)
		pairs = pairs[:min(len(pairs), most)]
	}
	least := float64(min(max(slices.Min(c.Thresholds), 0), 0.999))
	floor := float32(math.Log(least/(1-least)) - 0.01) // with room for rounding
	for i := range c.Count {
		for class := range c.ScoreCount {
			if logit := c.Scores.At(row, i, class); logit > floor && plan.IsFinite(logit) {
				pairs = append(pairs, plan.Box{Score: logit, Class: int32(class), Index: int32(i)})
			}
		}
		if len(pairs) >= 2*most {
			keepBest()
			floor = pairs[most-1].Score
		}
	}
	keepBest()
	return pairs
}

func allFinite(values ...float32) bool {
	return !slices.ContainsFunc(values, func(value float32) bool { return !plan.IsFinite(value) })
}
