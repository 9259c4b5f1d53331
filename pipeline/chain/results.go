package chain

import (
	"maps"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// encodeResults returns the message of what the later stages have made of a frame.
func (c *chain) encodeResults(it *item, seq uint64) (m wire.Message, err error) {
	m = wire.Message{Metadata: it.metadata(c.run, seq), JSON: it.JSON, Lease: c.lease.Load()}
	m.Version = tensor.Version
	if it.Boxes != nil && len(it.Samples) > 1 { // the boxes are of the whole frame
		whole := it.Samples[0]
		whole.Region, whole.Drawn, whole.Visible, whole.ToSource = "", nil, nil, [6]float64{1, 0, 0, 0, 1, 0}
		m.Samples = []tensor.Sample{whole}
	}
	results := it.results(m.Metadata)
	if it.JSON {
		m.Body.Data, err = wire.EncodeJSON(results)
	} else {
		m.Body.Data, err = tensor.Encode(&results.Metadata, results.Tensors)
	}
	return m, err
}

// results returns an item's tensors, and its boxes as tensors too.
func (it *item) results(meta tensor.Metadata) *tensor.Message {
	m := &tensor.Message{Metadata: meta, Tensors: map[string]tensor.Tensor{}}
	maps.Copy(m.Tensors, it.Tensors)
	if it.Boxes != nil {
		putBoxes(m.Tensors, it.Boxes)
	}
	m.Text, m.Zones = it.Text, it.Events
	if it.ClassNames != nil {
		m.Names = namesOf(&it.Item, m.Tensors["classes"])
	}
	m.Crops = map[string]tensor.CropNotes{}
	for _, crops := range it.Crops {
		m.Crops[crops.Name] = crops.CropNotes
		for name, t := range crops.Tensors {
			m.Tensors[crops.Name+"."+name] = t
		}
		m.Tensors[crops.Name+".rows"] = tensor.Of(crops.Rows, len(crops.Rows))
	}
	return m
}

func putBoxes(tensors map[string]tensor.Tensor, boxes []plan.Box) {
	count := len(boxes)
	corners, scores, classes := make([]float32, 4*count), make([]float32, count), make([]int32, count)
	for i, box := range boxes {
		copy(corners[4*i:], box.Corners[:])
		scores[i], classes[i] = box.Score, box.Class
	}
	tensors["boxes"] = tensor.Of(corners, count, 4)
	tensors["scores"] = tensor.Of(scores, count)
	tensors["classes"] = tensor.Of(classes, count)
}

func namesOf(it *stages.Item, classes tensor.Tensor) []string {
	numbers, _ := tensor.Values[int32](classes)
	names := make([]string, len(numbers))
	for i, number := range numbers {
		names[i] = it.ClassName(number)
	}
	return names
}
