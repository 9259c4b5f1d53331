package stages

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/tensor"
)

type nms struct {
	Format         string   `key:"format,required,bare" enum:"boxes yolov8 yolov8_pose yolov8_seg yolov8_obb yolov5 yolox detr rtdetr end_to_end end_to_end_pose end_to_end_seg end_to_end_obb end_to_end_rtdetr" doc:"What the [reply](formats.md) holds."`
	Score          float64  `key:"score" range:"-1000000 1000000" doc:"A box must score more than this."`
	IoU            *float64 `key:"iou" range:"0 1" doc:"A box is suppressed by a better one whose overlap, as a share of their union, is more than this. It is 0.7 for the yolov8 formats, and otherwise 0.45."`
	MaxDetections  int      `key:"max_detections" range:"1 30000" doc:"The most boxes for one frame."`
	MaxCandidates  int      `key:"max_candidates" range:"1 1048576" doc:"Only this many of a row's best candidates are looked at."`
	Agnostic       bool     `key:"agnostic" doc:"Lets boxes of different classes suppress each other."`
	Normalized     bool     `key:"normalized" doc:"The reply's boxes are fractions of the tensor's size, as those of detr and rtdetr always are."`
	Keypoints      *int     `key:"keypoints" range:"1 1000" doc:"How many keypoints each box of a pose has. It is 17 unless given."`
	KeypointValues *int     `key:"keypoint_values" range:"2 3" doc:"2 if the model gives only x and y for each keypoint. It is 3, with a score, unless given."`
	naming
	Classes     []string           `key:"classes" doc:"Keeps only boxes whose best class is one of these, by name or number."`
	ClassScores map[string]float64 `key:"class_scores" range:"-1000000 1000000" doc:"In place of score for some classes, as in {person: 0.5}."`
	MergeWithin *float64           `key:"merge_within" range:"0 1" doc:"Joins boxes from different tiles or regions if more than this share of the smaller lies in the other, which mends objects that an edge has cut."`
	Encoding    string             `key:"encoding" enum:"tensors json" doc:"The form of the [message](messages.md#detections)."`

	thresholds []float32
}

func newNMS() stage {
	return &nms{Score: 0.25, MaxDetections: 300, MaxCandidates: 30000, Encoding: "tensors"}
}

func (*nms) meaning() string {
	return "Picks boxes from a detector's reply, exactly as torchvision's non-maximum suppression does, " +
		"and maps them to the frame's own pixels. " +
		"Boxes from the rows of `tile` and `regions` are then suppressed among each other."
}

func (*nms) Signature() (takes, gives Data) { return Reply, Boxes }

func (s *nms) Summary() string { return s.Format }

// CheckReply judges the values too, where the outputs have any.
func (s *nms) CheckReply(outputs map[string]tensor.Tensor, image plan.Image, rows int) error {
	_, err := s.read(outputs, image, rows)
	return err
}

func (s *nms) Start(executor plan.Executor) func(*Item) error {
	return func(it *Item) error {
		c, err := s.read(it.Tensors, it.Image, len(it.Samples))
		if err != nil {
			return err
		}
		rows, err := s.pick(c, executor)
		if err != nil {
			return err
		}
		kept := s.locate(c, rows, it.Samples)
		var tensors map[string]tensor.Tensor
		if follow := formats[s.Format].follow; follow != nil {
			if tensors, err = follow(c, kept); err != nil {
				return err
			}
		}
		it.Tensors = tensors
		it.Boxes = make([]plan.Box, len(kept))
		for i := range kept {
			it.Boxes[i] = kept[i].Box
		}
		it.ClassNames = s.Names
		it.JSON = s.Encoding == "json"
		return nil
	}
}

// pick returns the boxes that each row keeps. Their scores show what read's sample of the reply may have missed.
func (s *nms) pick(c *candidates, executor plan.Executor) ([][]plan.Box, error) {
	if c.Count == 0 {
		return nil, nil
	}
	rows, err := formats[s.Format].pick(c, executor)
	for _, boxes := range rows {
		if len(boxes) > 0 && c.probabilities && isImprobable(boxes[0].Score) && !c.hasSignedScores() {
			return nil, s.refuse(c.reply, scoreFault(boxes[0].Score))
		}
	}
	return rows, err
}

func (s *nms) iou() float32 {
	if strings.HasPrefix(s.Format, "yolov8") {
		return plan.RoundDown(*cmp.Or(s.IoU, new(0.7)))
	}
	return plan.RoundDown(*cmp.Or(s.IoU, new(0.45)))
}

func (s *nms) check(node strict.Node) bool {
	switch {
	case !s.readNames(node, maxClasses):
		return false
	case s.Keypoints != nil && !isPose(s.Format):
		node.At("keypoints").Errorf("keypoints needs format: yolov8_pose, or end_to_end_pose")
		return false
	case s.KeypointValues != nil && !isPose(s.Format):
		node.At("keypoint_values").Errorf("keypoint_values needs format: yolov8_pose, or end_to_end_pose")
		return false
	case s.Normalized && s.Format == "yolox":
		node.At("normalized").Errorf("the boxes of yolox are in its grids' cells, never fractions; leave normalized out")
		return false
	}
	ok := true
	usual, others := float32(s.Score), float32(s.Score)
	if s.Classes != nil {
		others = float32(math.Inf(1))
	}
	s.thresholds = []float32{others}
	set := func(key, class string, at strict.Node, threshold float32) {
		numbers := s.numbersOf(at, class)
		for _, number := range numbers {
			for len(s.thresholds) < number+2 {
				s.thresholds = append(s.thresholds, others)
			}
			if key == "classes" || s.thresholds[number] == usual {
				s.thresholds[number] = threshold
			}
		}
		ok = ok && numbers != nil
	}
	if len(s.Classes) > 0 {
		for i, at := range node.At("classes").Items() {
			set("classes", s.Classes[i], at, usual)
		}
	}
	for _, class := range slices.Sorted(maps.Keys(s.ClassScores)) {
		set("class_scores", class, node.At("class_scores").At(class), float32(s.ClassScores[class]))
	}
	if s.Classes != nil && len(s.Classes) == 0 {
		node.At("classes").Errorf("with no classes nothing would be found; list some, or leave the key out")
		return false
	}
	return ok
}

// numbersOf returns the classes of a name or number, or records that there are none.
func (s *nms) numbersOf(at strict.Node, class string) (numbers []int) {
	for number, name := range s.Names {
		if norm.NFC.String(name) == norm.NFC.String(class) { // macOS writes é as two characters
			numbers = append(numbers, number)
		}
	}
	limit := cmp.Or(len(s.Names), maxClasses)
	switch number, err := strconv.Atoi(class); {
	case numbers != nil:
	case err == nil && number >= 0 && number < limit:
		return []int{number}
	case err == nil:
		at.Errorf("a class's number must be from 0 to %d", limit-1)
	case s.Names == nil:
		at.Errorf("a class's name needs names or names_file; or give its number")
	default:
		at.Errorf("unknown class; %s", strict.Nearest(class, s.Names, "write one from names or names_file, or its number"))
	}
	return numbers
}
