package stages

import (
	"math"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/tensor"
)

// replyFormat is one way in which detectors lay out their replies.
type replyFormat struct {
	// expects describes it, with N for the rows.
	expects string
	// read reports whether the shapes are like that, and says where the values lie.
	read func(*candidates) bool
	// signs tell the candidates of other formats.
	signs []sign
	// pick returns the boxes that each row keeps, the best first.
	pick func(*candidates, plan.Executor) ([][]plan.Box, error)
	// follow returns new tensors with a row for each of a frame's boxes.
	follow func(*candidates, []sighting) (map[string]tensor.Tensor, error)
}

var (
	usualPick   = (*candidates).suppress
	usualSigns  = []sign{inFractions, inPixels}
	pickedSigns = []sign{scoreForClass, inFractions, inPixels}
)

var formats = map[string]replyFormat{
	"boxes": {
		"boxes [N,K,4], and scores [N,K,C] or else scores [N,K] with optional classes [N,K]",
		readBoxes, []sign{unnamedFractions}, usualPick, furtherTensors,
	},
	"yolov8": {"one tensor [N,4+C,K]", readYOLOv8, usualSigns, usualPick, nil},
	"yolov8_pose": {
		"one tensor [N,4+C+3P,K] for P keypoints",
		readPose, []sign{inFractions, inPixels, scoresForKeypoints}, usualPick, keypointsOf,
	},
	"yolov8_seg": {"a tensor [N,4+C+32,K] and prototypes [N,32,h,w]", readSegments, usualSigns, usualPick, masksOf},
	"yolov8_obb": {"one tensor [N,4+C+1,K]", readOriented, usualSigns, pickOriented, cornersOf},
	"yolov5": {
		"one tensor [N,K,5+C]", readYOLOv5, []sign{inCells, inFractions, inPixels, classForScore}, usualPick, nil,
	},
	"yolox": {
		"one tensor [N,K,5+C] that has a candidate for each cell of its grids", readYOLOX, []sign{offGrid}, pickYOLOX, nil,
	},
	"detr": {"logits [N,K,C+1] and pred_boxes [N,K,4]", readDETR, []sign{inPixels, lacksNoObject}, pickDETR, nil},
	"rtdetr": {
		"one tensor [N,K,4+C], or logits [N,K,C] and pred_boxes [N,K,4]",
		readRTDETR, []sign{inPixels, hasNoObject}, pickRTDETR, nil,
	},
	"end_to_end": {"one tensor [N,K,6]", readEndToEnd, pickedSigns, usualPick, nil},
	"end_to_end_pose": {
		"one tensor [N,K,6+3P] for P keypoints", readEndToEndPose, pickedSigns, usualPick, keypointsOf,
	},
	"end_to_end_seg": {
		"a tensor [N,K,6+32] and prototypes [N,32,h,w]", readEndToEndSegments, pickedSigns, usualPick, masksOf,
	},
	"end_to_end_obb":    {"one tensor [N,K,7]", readEndToEndOriented, pickedSigns, pickOriented, cornersOf},
	"end_to_end_rtdetr": {"one tensor [N,K,6]", readEndToEndRTDETR, pickedSigns, usualPick, nil},
}

// No overlap is more than the union.
var suppressNothing = float32(math.Inf(1))

// inOne reads a tensor whose candidates start with a centre and a size.
// They have so many values before their scores, and so many after.
func (c *candidates) inOne(t tensor.Tensor, inColumns bool, before, after int) bool {
	if !c.fits(t, -1, -1) {
		return false
	}
	field, count, values := fieldOf(t), t.Shape[1], t.Shape[2]
	if inColumns != c.swapped {
		field.Step, field.Stride, count, values = 1, values, values, count
	}
	c.Count, c.Centered, c.ScoreCount = count, true, values-before-after
	c.classes = c.ScoreCount
	c.Boxes, c.Scores, c.extras = field, from(field, before), from(field, values-after)
	return !c.isOnGrids(values) || c.isOnGrids(count) // or else its axes are the other way round
}

// only returns the tensor of a reply that has just one.
func (r reply) only() tensor.Tensor {
	for _, t := range r.tensors {
		if len(r.tensors) == 1 {
			return t
		}
	}
	return tensor.Tensor{}
}

func readYOLOv8(c *candidates) bool { return c.inOne(c.only(), true, 4, 0) }

func readYOLOv5(c *candidates) bool {
	c.Objectness = true
	return c.inOne(c.only(), false, 5, 0)
}

func readBoxes(c *candidates) bool {
	boxes := c.find("boxes", 0, c.shaped(-1, 4), "pred_boxes")
	if !c.fits(c.tensors[boxes], -1, 4) {
		return false
	}
	c.Count, c.probabilities = c.tensors[boxes].Shape[1], false
	isScores := func(t tensor.Tensor) bool { return c.fits(t, c.Count) || c.fits(t, c.Count, -1) }
	scores := c.find("scores", 1, func(t tensor.Tensor) bool { return isScores(t) && plan.IsFloat(t.DType) }, boxes)
	if _, isList := c.tensors["1"]; isList && scores != "scores" && boxes == "0" {
		scores = "1" // of any type
	}
	classes := c.findClasses(boxes, scores)
	switch {
	case c.fits(c.tensors[scores], c.Count, -1) && classes == "":
		c.ScoreCount = c.tensors[scores].Shape[2]
	case !c.fits(c.tensors[scores], c.Count) || classes != "" && !c.fits(c.tensors[classes], c.Count):
		return false
	case classes != "":
		c.labels = new(fieldOf(c.tensors[classes]))
	}
	if c.ScoreCount > 1 { // one score may be for any class
		c.classes = c.ScoreCount
	}
	c.Boxes, c.Scores = fieldOf(c.tensors[boxes]), fieldOf(c.tensors[scores])
	for name, t := range c.tensors {
		isTaken := slices.Contains([]string{boxes, scores, classes, "image"}, name) || strings.HasSuffix(name, rows.Lengths)
		if !isTaken && len(t.Shape) >= 2 && t.Shape[0] == c.rows && t.Shape[1] == c.Count {
			c.followers = append(c.followers, name)
		}
	}
	return true
}

// findClasses goes by shape only if the scores were found so. Otherwise a name means what it says.
func (c *candidates) findClasses(boxes, scores string) string {
	for _, name := range []string{"classes", "labels"} { // the second is torchvision's
		if _, found := c.tensors[name]; found {
			return name
		}
	}
	if scores == "scores" || !c.fits(c.tensors[scores], c.Count) {
		return ""
	}
	return c.find("classes", 2, c.shaped(c.Count), boxes, scores)
}

// furtherTensors copies the rows that belong to the kept boxes.
func furtherTensors(c *candidates, kept []sighting) (map[string]tensor.Tensor, error) {
	tensors := map[string]tensor.Tensor{}
	for _, name := range c.followers {
		whole := c.tensors[name]
		size := len(whole.Data) / max(c.Rows*c.Count, 1)
		data := make([]byte, 0, len(kept)*size)
		for _, seen := range kept {
			data = append(data, whole.Data[(seen.row*c.Count+int(seen.Index))*size:][:size]...)
		}
		shape := slices.Concat([]int{len(kept)}, whole.Shape[2:])
		tensors[name] = tensor.Tensor{DType: whole.DType, Shape: shape, Data: data}
	}
	return tensors, nil
}
