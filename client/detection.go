package client

import (
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/tensor"
)

// Detection is an object in a frame. Its places are in the frame's own pixels.
type Detection struct {
	Box   [4]float32 // x1, y1, x2, y2
	Score float32
	Class int
	Name  string // if the nms stage has names
	ID    int64  // of its track, or 0 with no tracker

	more *belongings // a pointer keeps detections comparable
}

// belongings is what only some pipelines give a box.
type belongings struct {
	tensors map[string]tensor.Tensor
	crops   map[string]*Crop
	frame   image.Point
}

// Detections returns those of a message that nms has made, the best first.
func (m *Message) Detections() ([]Detection, error) {
	own := map[string]tensor.Tensor{}
	_, isSnapshot := m.Tensors["levels"]
	for name, t := range m.Tensors {
		stage, _, hasDot := strings.Cut(name, ".")
		_, isOfCrops := m.Crops[stage]
		if hasDot && isOfCrops || isSnapshot && (name == "image" || name == "levels") {
			continue
		}
		own[name] = t
	}
	found, ok := detectionsOf(own, m.Names, m.frameSize())
	if !ok {
		return nil, fmt.Errorf("%s: the message holds no detections", m.Subject)
	}
	for name := range m.Crops {
		crops, err := m.EachBox(name)
		if err != nil {
			return nil, err
		}
		for i, crop := range crops {
			found[crop.Row].belongings().crops[name] = &crops[i]
		}
	}
	return found, nil
}

func (m *Message) frameSize() image.Point {
	if len(m.Samples) == 0 {
		return image.Point{}
	}
	return image.Pt(m.Samples[0].Width, m.Samples[0].Height)
}

func detectionsOf(tensors map[string]tensor.Tensor, names []string, frame image.Point) (_ []Detection, ok bool) {
	boxes, boxesErr := tensor.Values[float32](tensors["boxes"])
	scores, scoresErr := tensor.Values[float32](tensors["scores"])
	classes, classesErr := tensor.Values[int32](tensors["classes"])
	if errors.Join(boxesErr, scoresErr, classesErr) != nil || len(boxes) != 4*len(scores) || len(classes) != len(scores) {
		return nil, false
	}
	ids, _ := tensor.Values[int64](tensors["ids"])
	if len(ids) != len(scores) {
		ids = nil
	}
	found := make([]Detection, len(scores))
	for i := range found {
		found[i] = Detection{Box: [4]float32(boxes[4*i:]), Score: scores[i], Class: int(classes[i])}
		found[i].Name, found[i].ID = optional(names, i), optional(ids, i)
	}
	for name := range tensors {
		if slices.Contains([]string{"boxes", "scores", "classes"}, name) || name == "ids" && ids != nil {
			continue
		}
		for i, row := range rowsOf(tensors, name, len(found)) {
			more := found[i].belongings()
			more.tensors[name], more.frame = row, frame
		}
	}
	return found, true
}

// rowsOf returns a tensor's rows if there are so many, unless it only has the lengths of another's.
func rowsOf(tensors map[string]tensor.Tensor, name string, count int) []tensor.Tensor {
	if rows.IsLengths(tensors, name) || rows.Count(tensors, name) != count {
		return nil
	}
	return rows.Split(tensors, name)
}

// optional returns an entry of a list, or the zero value if that is too short.
func optional[T any](list []T, i int) (value T) {
	if i < len(list) {
		return list[i]
	}
	return value
}

func (d *Detection) belongings() *belongings {
	if d.more == nil {
		d.more = &belongings{tensors: map[string]tensor.Tensor{}, crops: map[string]*Crop{}}
	}
	return d.more
}

// Tensor returns its row of a further tensor of the model's, which has no DType if there is none.
func (d Detection) Tensor(name string) tensor.Tensor {
	if d.more == nil {
		return tensor.Tensor{}
	}
	return d.more.tensors[name]
}

// Keypoints returns the x, y and score of each, or nil unless the model is of poses.
func (d Detection) Keypoints() (points [][3]float32) {
	for point := range slices.Chunk(d.points("keypoints", 3), 3) {
		points = append(points, [3]float32(point))
	}
	return points
}

// Corners returns the x and y of an oriented box's four corners, or nil for any other box.
func (d Detection) Corners() (points [][2]float32) {
	for point := range slices.Chunk(d.points("corners", 2), 2) {
		points = append(points, [2]float32(point))
	}
	return points
}

// points returns nil for a tensor of another shape or type, which a model may have given the same name.
func (d Detection) points(name string, size int) []float32 {
	t := d.Tensor(name)
	if len(t.Shape) != 2 || t.Shape[1] != size {
		return nil
	}
	values, _ := t.Float32s()
	return values
}

// Crop returns what the each_box stage of that name has made of it, or nil if that has not taken it.
func (d Detection) Crop(name string) *Crop {
	if d.more == nil {
		return nil
	}
	return d.more.crops[name]
}
