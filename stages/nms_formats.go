package stages

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const maxCandidates = 1 << 20

// reply is a model's outputs, for a request of so many rows.
type reply struct {
	tensors map[string]tensor.Tensor
	rows    int
	image   plan.Image
}

// A format says what it expects, with the rows as %[1]d. Its read reports whether the reply is like that.
var formats = map[string]struct {
	expects string
	read    func(reply, *plan.Suppression) bool
}{
	"boxes": {
		"boxes [%[1]d,K,4], and scores [%[1]d,K,C] or else scores [%[1]d,K] with optional classes [%[1]d,K]", readBoxes,
	},
	"yolov8":     {"one tensor [%d,4+C,K]", readYOLOv8},
	"yolov5":     {"one tensor [%d,K,5+C]", readYOLOv5},
	"yolox":      {"one tensor [%d,K,5+C] with a candidate for each cell of its grids", readYOLOX},
	"detr":       {"logits [%[1]d,K,C+1] and pred_boxes [%[1]d,K,4]", readDETR},
	"end_to_end": {"one tensor [%d,K,6]", readEndToEnd},
}

// read returns the work on a reply to a request of so many rows, or nil if it has no candidates.
// An error says what was expected.
func (s *nms) read(tensors map[string]tensor.Tensor, image plan.Image, rows int) (*plan.Suppression, error) {
	work := &plan.Suppression{
		Rows: rows, ScoreCount: 1, Thresholds: s.thresholds, IoU: s.iou(), Agnostic: s.Agnostic,
		MaxCandidates: s.MaxCandidates, MaxDetections: s.MaxDetections,
	}
	r, format := reply{tensors, rows, image}, formats[s.Format]
	expected := fmt.Sprintf(format.expects, rows)
	switch {
	case !format.read(r, work) || work.ScoreCount < 1:
	case work.ScoreCount > maxClasses || work.Count > maxCandidates:
		expected += fmt.Sprintf(" with C up to %d and K up to %d", maxClasses, maxCandidates)
	case s.Names != nil && !s.namesFit(r, work):
		expected += fmt.Sprintf(" with C=%d, the number of names", len(s.Names))
		if s.Format == "detr" && slices.Equal(s.Names, coco) {
			expected += " (for C=91, write names: coco91)"
		}
	case work.Count == 0:
		return nil, nil
	default:
		return work, nil
	}
	return nil, fmt.Errorf("nms format %s expects %s, and the reply has %s", s.Format, expected, r)
}

// namesFit compares the number of classes, where the reply shows it.
func (s *nms) namesFit(r reply, work *plan.Suppression) bool {
	if s.Format == "detr" {
		logits, _ := r.get("logits", 0)
		return logits.Shape[2]-1 == len(s.Names)
	}
	oneScoreForAll := work.ScoreCount == 1 && !work.Centered
	return oneScoreForAll || work.ScoreCount == len(s.Names)
}

func (r reply) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(r.tensors)) {
		parts = append(parts, fmt.Sprintf("%.40q %s", name, plan.ShapeText(r.tensors[name].Shape)))
	}
	if parts == nil {
		return "no tensors"
	}
	return strings.Join(parts[:min(len(parts), 8)], ", ")
}

// get finds an output by its name, or by its place if the model returned a list.
func (r reply) get(name string, place int) (tensor.Tensor, bool) {
	if t, found := r.tensors[name]; found {
		return t, true
	}
	t, found := r.tensors[strconv.Itoa(place)]
	return t, found
}

// fits reports whether a tensor has the reply's rows and then these extents, where -1 is any.
func (r reply) fits(t tensor.Tensor, extents ...int) bool {
	matches := func(got, want int) bool { return got == want || want < 0 }
	return slices.EqualFunc(t.Shape, append([]int{r.rows}, extents...), matches)
}

func (r reply) only(extents ...int) (t tensor.Tensor, ok bool) {
	for _, t = range r.tensors {
		ok = len(r.tensors) == 1 && r.fits(t, extents...)
	}
	return t, ok
}

func element(t tensor.Tensor, i int) float64 { return plan.Load(t.Data[i*t.DType.Size():], t.DType) }

// fieldOf describes a tensor of [rows, candidates, values]. The kernels read two types; any other becomes float32.
func fieldOf(t tensor.Tensor, values int) plan.Field {
	if t.DType != tensor.Float32 && t.DType != tensor.Float16 {
		narrow := make([]float32, len(t.Data)/t.DType.Size())
		for i := range narrow {
			narrow[i] = float32(element(t, i))
		}
		t = tensor.Of(narrow, t.Shape...)
	}
	return plan.Field{Data: t.Data, DType: t.DType, Row: t.Shape[1] * values, Step: values, Stride: 1}
}

// classesOf reads the last of every step values. One that is no class's number drops its candidate.
func classesOf(t tensor.Tensor, step int) []int32 {
	classes := make([]int32, len(t.Data)/t.DType.Size()/step)
	for i := range classes {
		classes[i] = -1
		if class := element(t, (i+1)*step-1); class >= 0 && class <= math.MaxInt32 && class == math.Trunc(class) {
			classes[i] = int32(class)
		}
	}
	return classes
}

func readBoxes(r reply, s *plan.Suppression) bool {
	boxes, _ := r.get("boxes", 0)
	scores, _ := r.get("scores", 1)
	classes, hasClasses := r.get("classes", 2)
	if !hasClasses {
		classes, hasClasses = r.tensors["labels"] // torchvision's name
	}
	if !r.fits(boxes, -1, 4) {
		return false
	}
	s.Count = boxes.Shape[1]
	switch {
	case r.fits(scores, s.Count, -1) && !hasClasses:
		s.ScoreCount = scores.Shape[2]
	case !r.fits(scores, s.Count) || hasClasses && !r.fits(classes, s.Count):
		return false
	case hasClasses:
		s.Classes = classesOf(classes, 1)
	}
	s.Boxes, s.Scores = fieldOf(boxes, 4), fieldOf(scores, s.ScoreCount)
	return true
}

// inOne describes a tensor whose candidates have four values for the box, and their scores from the given one on.
func inOne(s *plan.Suppression, field plan.Field, firstScore int) {
	s.Boxes, s.Scores = field, field
	s.Scores.Offset = firstScore * field.Stride
}

func readYOLOv8(r reply, s *plan.Suppression) bool {
	t, ok := r.only(-1, -1)
	if ok {
		s.Count, s.ScoreCount, s.Centered = t.Shape[2], t.Shape[1]-4, true
		field := fieldOf(t, s.Count)
		field.Step, field.Stride = 1, s.Count
		inOne(s, field, 4)
	}
	return ok
}

func readYOLOv5(r reply, s *plan.Suppression) bool {
	t, ok := r.only(-1, -1)
	if ok {
		s.Count, s.ScoreCount, s.Centered, s.Objectness = t.Shape[1], t.Shape[2]-5, true, true
		inOne(s, fieldOf(t, t.Shape[2]), 5)
	}
	return ok
}

// No overlap is more than the union.
var suppressNothing = float32(math.Inf(1))

func readEndToEnd(r reply, s *plan.Suppression) bool {
	t, ok := r.only(-1, 6)
	if ok {
		s.Count, s.Classes, s.IoU = t.Shape[1], classesOf(t, 6), suppressNothing
		inOne(s, fieldOf(t, 6), 4)
	}
	return ok
}

// readDETR takes the softmax here, since exponentials differ between devices. The last class is "no object".
func readDETR(r reply, s *plan.Suppression) bool {
	logits, _ := r.get("logits", 0)
	boxes, _ := r.get("pred_boxes", 1)
	if !r.fits(boxes, -1, 4) || !r.fits(logits, boxes.Shape[1], -1) || logits.Shape[2] < 2 {
		return false
	}
	classes := logits.Shape[2]
	s.Count, s.Centered, s.IoU = boxes.Shape[1], true, suppressNothing
	s.Classes = make([]int32, len(logits.Data)/logits.DType.Size()/classes)
	scores := make([]float32, len(s.Classes))
	for i := range scores {
		logit := func(class int) float64 { return element(logits, i*classes+class) }
		best, sum := 0, 0.0
		for class := range classes - 1 {
			if logit(class) > logit(best) {
				best = class
			}
		}
		for class := range classes {
			sum += math.Exp(logit(class) - logit(best))
		}
		scores[i], s.Classes[i] = float32(1/sum), int32(best)
	}
	s.Boxes, s.Scores = fieldOf(boxes, 4), fieldOf(tensor.Of(scores, r.rows, s.Count), 1)
	return true
}
