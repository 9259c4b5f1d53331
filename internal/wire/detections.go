package wire

import (
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/tensor"
)

// Detections is a frame's boxes, as the JSON encoding has them.
type Detections struct {
	tensor.Metadata
	Boxes   [][4]float32 `json:"boxes"`
	Scores  []float32    `json:"scores"`
	Classes []int32      `json:"classes"`
}

// Tensors returns them as the other encoding has them.
func (d *Detections) Tensors() map[string]tensor.Tensor {
	var corners []float32
	for _, box := range d.Boxes {
		corners = append(corners, box[:]...)
	}
	return map[string]tensor.Tensor{
		"boxes":   tensor.Of(corners, len(d.Boxes), 4),
		"scores":  tensor.Of(d.Scores, len(d.Scores)),
		"classes": tensor.Of(d.Classes, len(d.Classes)),
	}
}

// Decode reads a message's body in either encoding.
func Decode(message *nats.Msg, body []byte) (*tensor.Message, error) {
	if message.Header.Get(HeaderEncoding) != "json" {
		return tensor.Decode(body)
	}
	var found Detections
	err := json.Unmarshal(body, &found)
	return &tensor.Message{Metadata: found.Metadata, Tensors: found.Tensors()}, err
}
