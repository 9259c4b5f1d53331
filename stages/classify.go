package stages

import (
	"fmt"
	"math"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/tensor"
)

// maxLabels has room for ImageNet-21k.
const maxLabels = 32768

type classify struct {
	Top     int  `key:"top,bare" range:"1 1000" doc:"How many of each row's best classes are given."`
	Softmax bool `key:"softmax" doc:"Turns logits into probabilities. Write false for a model that gives probabilities already. After an onnx model that ends in a softmax, that is the default."`
	naming
	Encoding string `key:"encoding" enum:"tensors json" doc:"The form of the [message](messages.md#detections)."`

	getsProbabilities bool
}

func newClassify() stage { return &classify{Top: 1, Softmax: true, Encoding: "tensors"} }

func (*classify) meaning() string {
	return "Picks the best classes from a [classifier's reply](formats.md#classifiers) of [N,C]. " +
		"It gives `classes` and `scores`, each [N,top], with the best first."
}

func (*classify) Signature() (takes, gives Data) { return Reply, Classes }

func (s *classify) Summary() string { return fmt.Sprint("top ", s.Top) }

func (s *classify) check(node strict.Node) bool {
	if isWritten := node.At("softmax") != node; s.getsProbabilities && !isWritten {
		s.Softmax = false
	}
	if !s.readNames(node, maxLabels) {
		return false
	}
	if s.Names != nil && s.Top > len(s.Names) {
		node.Errorf("top is %d, but there are only %d names", s.Top, len(s.Names))
		return false
	}
	return true
}

// CheckReply judges the values too, where the outputs have any.
func (s *classify) CheckReply(outputs map[string]tensor.Tensor, _ plan.Image, rows int) error {
	_, _, err := s.read(reply{tensors: outputs, order: s.modelOutputs, rows: rows})
	return err
}

// read returns the values of all rows, and how many each has.
func (s *classify) read(r reply) (values []float32, classes int, err error) {
	isScores := func(t tensor.Tensor) bool { return r.fits(t, -1) || r.fits(t, -1, 1) || r.fits(t, -1, 1, 1) }
	t := r.tensors[r.find("logits", 0, isScores)]
	expected := fmt.Sprintf("classify expects one tensor [%d,C]", r.rows)
	switch {
	case !isScores(t) && r.fits(r.only(), -1, -1):
		return nil, 0, fmt.Errorf("%s, and the reply has %s; for a detector, write nms", expected, r)
	case !isScores(t):
		expected += `, or one named "logits" among several`
	case s.Names != nil && t.Shape[1] != len(s.Names):
		expected += " with " + s.expectedClasses()
	case t.Shape[1] < s.Top:
		expected += fmt.Sprintf(" with C at least %d, which is top", s.Top)
	case t.Shape[1] >= tooManyCandidates:
		expected += fmt.Sprintf(" with C under %d", tooManyCandidates)
	default:
		values = floatsOf(t.Data, t.DType)
		return values, t.Shape[1], s.checkValues(values, t.Shape[1])
	}
	return nil, 0, fmt.Errorf("%s, and the reply has %s", expected, r)
}

// checkValues lets a logit be −∞, which is how a model rules a class out.
func (s *classify) checkValues(values []float32, classes int) error {
	for i := 0; i < len(values); i += classes {
		row := values[i : i+classes]
		worst := slices.Max(row) // which is NaN if any is
		if plan.IsFinite(worst) && !s.Softmax {
			worst = slices.Min(row)
		}
		if !plan.IsFinite(worst) {
			return fmt.Errorf("classify expects finite values, and row %d of the reply has %v for class %d",
				i/classes, worst, slices.IndexFunc(row, func(v float32) bool { return v == worst || math.IsNaN(float64(v)) }))
		}
	}
	return nil
}

func (s *classify) Start(plan.Executor) func(*Item) error {
	return func(it *Item) error {
		rows := len(it.Samples)
		values, count, err := s.read(reply{tensors: it.Tensors, order: s.modelOutputs, rows: rows})
		if err != nil {
			return err
		}
		classes, scores := make([]int32, 0, rows*s.Top), make([]float32, 0, rows*s.Top)
		for row := range slices.Chunk(values, count) {
			best := bestClasses(row, s.Top)
			classes = append(classes, best...)
			scores = append(scores, s.scoresOf(row, best)...)
		}
		it.Tensors = map[string]tensor.Tensor{
			"classes": tensor.Of(classes, rows, s.Top), "scores": tensor.Of(scores, rows, s.Top),
		}
		it.ClassNames = s.Names
		it.JSON = s.Encoding == "json"
		return nil
	}
}

// bestClasses returns the places of the greatest values, in order. Of equal ones, the earlier comes first.
func bestClasses(row []float32, top int) []int32 {
	best := make([]int32, 0, top+1)
	for class, value := range row {
		place := len(best)
		for place > 0 && value > row[best[place-1]] {
			place--
		}
		if place < top {
			best = slices.Insert(best, place, int32(class))
			best = best[:min(len(best), top)]
		}
	}
	return best
}

func (s *classify) scoresOf(row []float32, best []int32) []float32 {
	scores := make([]float32, len(best))
	for i, class := range best {
		scores[i] = row[class]
	}
	if !s.Softmax {
		return scores
	}
	greatest, sum := float64(scores[0]), 0.0
	for _, logit := range row {
		sum += math.Exp(float64(logit) - greatest)
	}
	for i, logit := range scores {
		scores[i] = float32(math.Exp(float64(logit)-greatest) / sum)
	}
	return scores
}
