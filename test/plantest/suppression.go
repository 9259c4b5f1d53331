package plantest

import (
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// torchvisionCases has synthetic boxes, and the ones that torchvision keeps.
//
//go:embed testdata/nms.json
var torchvisionCases []byte

// CheckSuppression holds an executor to torchvision's results, and to the reference on a number of random replies.
func CheckSuppression(t *testing.T, executor plan.Executor, replies int) {
	var cases []struct {
		Name    string
		IoU     float64
		Keep    []int
		Boxes   [][4]float32
		Scores  []float32
		Classes []int32
	}
	if err := json.Unmarshal(torchvisionCases, &cases); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		// A last candidate that is dropped gives even the empty case one.
		boxes := make([]plan.Box, len(c.Scores), len(c.Scores)+1)
		for i := range boxes {
			boxes[i] = plan.Box{Corners: c.Boxes[i], Score: c.Scores[i], Class: c.Classes[i], Index: int32(i)}
		}
		var want []plan.Box
		for _, i := range c.Keep {
			want = append(want, boxes[i])
		}
		keeps(t, executor, c.Name, SuppressionOf(append(boxes, plan.Box{Class: -1}), c.IoU), [][]plan.Box{want})
	}
	for seed := range replies {
		s := randomSuppression(t, rand.New(rand.NewPCG(uint64(seed), 5)))
		keeps(t, executor, seed, s, s.Reference())
	}
	crowd := YOLOv8(8400)
	crowd.MaxCandidates = 8000
	keeps(t, executor, "a crowd", crowd, crowd.Reference())
}

func keeps(t *testing.T, executor plan.Executor, name any, s *plan.Suppression, want [][]plan.Box) {
	t.Helper()
	if got, err := executor.Suppress(s); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("%v: kept %.3v (%v)\nwant %.3v", name, got, err, want)
	}
}

// SuppressionOf returns the work on one row of boxes, with no threshold and no cap.
func SuppressionOf(boxes []plan.Box, iou float64) *plan.Suppression {
	s := &plan.Suppression{
		Rows: 1, Count: len(boxes), ScoreCount: 1, Thresholds: []float32{-math.MaxFloat32},
		IoU: plan.RoundDown(iou), MaxCandidates: len(boxes), MaxDetections: len(boxes),
	}
	var corners, scores []float32
	for _, box := range boxes {
		corners = append(corners, box.Corners[:]...)
		scores = append(scores, box.Score)
		s.Classes = append(s.Classes, box.Class)
	}
	s.Boxes = plan.Field{Data: tensor.Of(corners).Data, DType: tensor.Float32, Step: 4, Stride: 1}
	s.Scores = plan.Field{Data: tensor.Of(scores).Data, DType: tensor.Float32, Step: 1, Stride: 1}
	return s
}

// Crowd returns candidates as a detector makes them: about ten around each object of a 640×640 picture.
func Crowd(r *rand.Rand, count, classes int) []plan.Box {
	boxes := make([]plan.Box, count)
	for i := range boxes {
		object := rand.New(rand.NewPCG(r.Uint64N(uint64(count/10+1)), 0))
		for axis := range 2 {
			size := 12 * math.Pow(16, object.Float64())
			start := (640 - size) * object.Float64()
			boxes[i].Corners[axis] = float32(start + r.NormFloat64()*size/12)
			boxes[i].Corners[2+axis] = float32(start + size + r.NormFloat64()*size/12)
		}
		boxes[i].Score, boxes[i].Class = 0.26+0.7*r.Float32(), object.Int32N(int32(classes))
		boxes[i].Index = int32(i)
	}
	return boxes
}

// YOLOv8 returns the work on a reply of [1,84,8400] in which so many candidates pass the threshold.
func YOLOv8(passing int) *plan.Suppression {
	const count, classes = 8400, 80
	r, values := rand.New(rand.NewPCG(6, 6)), make([]float32, (4+classes)*count)
	for i := range values {
		values[i] = r.Float32() / 100
	}
	for n, box := range Crowd(r, passing, classes) {
		i, c := n*(count/passing), box.Corners
		values[i], values[count+i], values[2*count+i], values[3*count+i] = (c[0]+c[2])/2, (c[1]+c[3])/2, c[2]-c[0], c[3]-c[1]
		values[(4+int(box.Class))*count+i] = box.Score
	}
	field := plan.Field{Data: tensor.Of(values).Data, DType: tensor.Float32, Step: 1, Stride: count}
	s := &plan.Suppression{
		Rows: 1, Count: count, Boxes: field, Centered: true, Scores: field, ScoreCount: classes,
		Thresholds: []float32{0.25}, IoU: 0.7, MaxCandidates: 30000, MaxDetections: 300,
	}
	s.Scores.Offset = 4 * count
	return s
}

// randomSuppression has coarse values, so that scores tie and overlaps meet the threshold exactly.
func randomSuppression(t *testing.T, r *rand.Rand) *plan.Suppression {
	s := &plan.Suppression{
		Rows: 1 + r.IntN(3), Count: 1 + r.IntN(pick(r, 4, 70, 700)), ScoreCount: pick(r, 1, 1, 3, 8, 21, 131),
		Centered: r.IntN(2) == 0, Objectness: r.IntN(3) == 0, Agnostic: r.IntN(4) == 0,
		IoU:           pick[float32](r, 0, 0.25, 0.45, 0.5, 1, float32(math.Inf(1))),
		MaxCandidates: pick(r, 1, 40, 30000, 30000), MaxDetections: pick(r, 1, 33, 300, 1000),
	}
	for range 1 + r.IntN(4) {
		s.Thresholds = append(s.Thresholds, pick(r, -1, 0, 0.25, 0.5, float32(math.Inf(1))))
	}
	width := 5 + s.ScoreCount
	field := plan.Field{DType: pick(r, tensor.Float32, tensor.Float16), Row: width * s.Count, Step: width, Stride: 1}
	if r.IntN(2) == 0 {
		field.Step, field.Stride = 1, s.Count
	}
	field.Data = guarded(t, s.Rows*field.Row*field.DType.Size(), r.IntN(2) == 0)
	grain, span := pick[float32](r, 1, 16, 1024), pick[float32](r, 8, 60)
	for i := range s.Rows * s.Count * width {
		value := float32(int((r.Float32()-0.1)*grain*4)) / grain / 4
		if i%width < 4 {
			value = float32(int(r.Float32()*span*grain)) / grain
		}
		if r.IntN(20*width) == 0 {
			value = float32(pick(r, math.NaN(), math.Inf(1), math.Inf(-1), 3e38, math.Copysign(0, -1)))
		}
		at := field.Data[(i/field.Row*field.Row+i/width%s.Count*field.Step+i%width*field.Stride)*field.DType.Size():]
		if field.DType == tensor.Float16 {
			binary.LittleEndian.PutUint16(at, float16.Fromfloat32(value).Bits())
		} else {
			binary.LittleEndian.PutUint32(at, math.Float32bits(value))
		}
	}
	s.Boxes, s.Scores = field, field
	s.Scores.Offset = 5 * field.Stride
	for i, given := 0, s.ScoreCount == 1 && r.IntN(2) == 0; given && i < s.Rows*s.Count; i++ {
		s.Classes = append(s.Classes, pick[int32](r, -1, 0, 1, 128, 256, math.MaxInt32))
	}
	return s
}
