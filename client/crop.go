package client

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/tensor"
)

// boxLengths ends the name of the lengths for each box within a crop, since the usual ending is for each crop's.
const boxLengths = ".box_lengths"

// Crop is what an each_box stage has made of one box. Which fields are set depends on how its pipeline ends.
type Crop struct {
	Row        int // the box's place among the Detections
	Classes    []Class
	Text       string
	JPEG       []byte
	Detections []Detection // found within the crop, in the frame's pixels
	// Tensors has its row of each tensor that the pipeline ends with, such as "image" or a model's outputs.
	Tensors map[string]tensor.Tensor
}

// EachBox returns the crops of the each_box stage of that name.
func (m *Message) EachBox(name string) ([]Crop, error) {
	own := map[string]tensor.Tensor{}
	for whole, t := range m.Tensors {
		if short, isOwn := strings.CutPrefix(whole, name+"."); isOwn {
			own[short] = t
		}
	}
	taken, err := tensor.Values[int32](own["rows"])
	if err != nil {
		return nil, fmt.Errorf("%s: the message holds no crops named %q", m.Subject, name)
	}
	scores, _ := tensor.Values[float32](m.Tensors["scores"])
	if slices.ContainsFunc(taken, func(row int32) bool { return row < 0 || int(row) >= len(scores) }) {
		return nil, fmt.Errorf("%s: the crops named %q are of boxes that the message lacks", m.Subject, name)
	}
	delete(own, "rows")
	crops := make([]Crop, len(taken))
	for i, row := range taken {
		crops[i] = Crop{Row: int(row), Tensors: map[string]tensor.Tensor{}}
	}
	for short := range own {
		for i, row := range rowsOf(own, short, len(crops)) {
			crops[i].Tensors[strings.Replace(short, boxLengths, rows.Lengths, 1)] = row
		}
	}
	notes := m.Crops[name]
	_, endsInNMS := own["boxes"+rows.Lengths]
	for i := range crops {
		crop, names := &crops[i], optional(notes.Names, i)
		crop.Text, crop.JPEG = optional(notes.Text, i), crop.Tensors["jpeg"].Data
		if endsInNMS {
			crop.Detections, _ = detectionsOf(crop.Tensors, names, m.frameSize())
		} else {
			crop.Classes = classesOf(crop.Tensors, names)
		}
	}
	return crops, nil
}
