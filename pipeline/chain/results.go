package chain

import (
	"encoding/json"
	"maps"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

// encodeResults returns the message of what the later stages have made of a frame.
func (c *chain) encodeResults(it *item, seq uint64) (m wire.Message, err error) {
	m = wire.Message{Metadata: it.metadata(c.run, seq), JSON: it.JSON, Lease: c.lease.Load()}
	m.Version = tensor.Version
	if it.Boxes != nil && len(it.Samples) > 1 { // the boxes are of the whole frame
		whole := it.Samples[0]
		whole.Region, whole.Drawn, whole.ToSource = "", nil, [6]float64{1, 0, 0, 0, 1, 0}
		m.Samples = []tensor.Sample{whole}
	}
	if it.JSON {
		m.Body.Data, err = json.Marshal(it.detections(m.Metadata))
		return m, err
	}
	results := it.results(m.Metadata)
	m.Body.Data, err = tensor.Encode(&results.Metadata, results.Tensors)
	return m, err
}

// results returns an item's tensors, and its boxes as tensors too.
func (it *item) results(meta tensor.Metadata) *tensor.Message {
	m := &tensor.Message{Metadata: meta, Tensors: map[string]tensor.Tensor{}}
	if it.Boxes != nil {
		found := it.detections(meta)
		m.Metadata, m.Tensors = found.Metadata, found.Tensors()
	}
	maps.Copy(m.Tensors, it.Tensors)
	m.Text, m.Zones = it.Text, it.Events
	if it.Boxes == nil && it.ClassNames != nil {
		classes, _ := tensor.Values[int32](it.Tensors["classes"])
		for _, class := range classes {
			m.Names = append(m.Names, it.ClassName(class))
		}
	}
	m.Crops = map[string]tensor.CropNotes{}
	for _, crops := range it.Crops {
		m.Crops[crops.Name] = crops.CropNotes
		m.Tensors[crops.Name+".rows"] = tensor.Of(crops.Rows, len(crops.Rows))
		for name, t := range crops.Tensors {
			m.Tensors[crops.Name+"."+name] = t
		}
	}
	return m
}

func (it *item) detections(meta tensor.Metadata) *wire.Detections {
	found := &wire.Detections{Metadata: meta, Boxes: [][4]float32{}, Scores: []float32{}, Classes: []int32{}}
	for _, box := range it.Boxes {
		found.Boxes = append(found.Boxes, box.Corners)
		found.Scores = append(found.Scores, box.Score)
		found.Classes = append(found.Classes, box.Class)
		if it.ClassNames != nil {
			found.Names = append(found.Names, it.ClassName(box.Class))
		}
	}
	return found
}
