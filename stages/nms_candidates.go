package stages

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const (
	maxClasses        = 8192
	tooManyCandidates = 1000000
)

// candidates is a reply as a format reads it. Its fields point into the reply's tensors, whatever their type.
type candidates struct {
	reply
	plan.Suppression
	keypoints      int
	keypointValues int
	swapped        bool // the last two axes are to be read the other way round

	classes       int  // how many the shapes show, or 0
	probabilities bool // the scores are from 0 to 1
	logits        bool // they are yet to be made so
	fractions     bool // the boxes are fractions of the tensor's size
	oriented      bool // each box has an angle

	labels     *plan.Field // each candidate's class, where it has one score
	extras     plan.Field  // the values after the scores, and after any label
	prototypes tensor.Tensor
	followers  []string // the tensors that are passed on
}

// unread returns what the stage's parameters say of a reply, for a format to complete.
func (s *nms) unread(r reply) *candidates {
	c := &candidates{reply: r, keypoints: *cmp.Or(s.Keypoints, new(cocoKeypoints)), fractions: s.Normalized}
	c.keypointValues, c.probabilities = *cmp.Or(s.KeypointValues, new(3)), true
	for _, threshold := range s.thresholds {
		if threshold < 0 || threshold > 1 && plan.IsFinite(threshold) { // the user says that scores have another range
			c.probabilities = false
		}
	}
	c.Suppression = plan.Suppression{
		Rows: r.rows, ScoreCount: 1, Thresholds: s.thresholds, IoU: s.iou(), Agnostic: s.Agnostic,
		MaxCandidates: s.MaxCandidates, MaxDetections: s.MaxDetections,
	}
	return c
}

// read returns a reply's candidates, or says why it cannot be of the format. It looks at few values, and converts none.
func (s *nms) read(tensors map[string]tensor.Tensor, image plan.Image, rows int) (*candidates, error) {
	c := s.unread(reply{tensors, s.modelOutputs, rows, image})
	if !formats[s.Format].read(c) || c.ScoreCount < 1 {
		return nil, s.refuse(c.reply, fault{})
	}
	if c.isTooLarge() {
		limits := fmt.Sprintf("C up to %d and K under %d", maxClasses, tooManyCandidates)
		return nil, s.refuse(c.reply, fault{expected: limits})
	}
	if s.Names != nil && c.classes != 0 && c.classes != len(s.Names) {
		expected := s.expectedClasses()
		if c.classes == 91 && slices.Equal(s.Names, coco) {
			expected += " (for C=91, write names: coco91)"
		}
		return nil, s.refuse(c.reply, fault{expected: expected})
	}
	if wrong := c.judge(formats[s.Format].signs, false); wrong != nil {
		return nil, s.refuse(c.reply, *wrong)
	}
	return c, nil
}

func (c *candidates) isTooLarge() bool { return c.classes > maxClasses || c.Count >= tooManyCandidates }

// box returns a candidate's first four values.
func (c *candidates) box(row, i int) (values [4]float32) {
	for value := range values {
		values[value] = c.Boxes.At(row, i, value)
	}
	return values
}

// unit returns the tensor's pixels to a unit of the reply, across and down.
func (c *candidates) unit() [2]float64 {
	if c.fractions {
		return [2]float64{float64(c.image.Width), float64(c.image.Height)}
	}
	return [2]float64{1, 1}
}

// suppress is the usual pick.
func (c *candidates) suppress(executor plan.Executor) ([][]plan.Box, error) {
	return c.suppressOn(executor, c.Suppression)
}

// suppressOn completes some work with the labels, and gives it the types that an executor reads.
func (c *candidates) suppressOn(executor plan.Executor, work plan.Suppression) ([][]plan.Box, error) {
	isOneTensor := &work.Boxes.Data[0] == &work.Scores.Data[0] && len(work.Boxes.Data) == len(work.Scores.Data) &&
		work.Boxes.DType == work.Scores.DType
	narrow(&work.Boxes)
	if isOneTensor {
		work.Scores.Data, work.Scores.DType = work.Boxes.Data, work.Boxes.DType
	}
	narrow(&work.Scores)
	if c.labels != nil {
		work.Classes = classesOf(c.labels, c.Rows*c.Count)
	}
	return executor.Suppress(&work)
}

func narrow(field *plan.Field) {
	if field.DType != tensor.Float32 && field.DType != tensor.Float16 {
		field.Data, field.DType = tensor.Of(floatsOf(field.Data, field.DType)).Data, tensor.Float32
	}
}

// classesOf reads the labels of all rows. One that is no class's number drops its candidate.
func classesOf(labels *plan.Field, count int) []int32 {
	classes, size := make([]int32, count), labels.DType.Size()
	for i := range classes {
		classes[i] = -1
		class := plan.Load(labels.Data[(labels.Offset+i*labels.Step)*size:], labels.DType)
		if class >= 0 && class <= math.MaxInt32 && class == math.Trunc(class) {
			classes[i] = int32(class)
		}
	}
	return classes
}
