package chain

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// shownTensors are the small ones that a picture shows. A snapshot is made of every frame, so it leaves out the rest.
var shownTensors = []string{"boxes", "scores", "classes", "ids", "keypoints", "corners", "masks"}

// shownOf returns what a snapshot keeps of an item. Its tensors are copies, since the item's may lie in a model's
// reply, whose memory is used again.
func (o *Output) shownOf(it *item) stages.Item {
	shown := stages.Item{
		Image: it.Image, Samples: it.Samples, Boxes: it.Boxes, ClassNames: it.ClassNames,
		Text: it.Text, Events: it.Events, Zones: it.Zones,
	}
	if !endsInReply(o.Pipeline) {
		shown.Tensors = copyShown(it.Tensors)
	}
	for _, crops := range it.Crops {
		crops.Tensors = copyShown(crops.Tensors)
		shown.Crops = append(shown.Crops, crops)
	}
	return shown
}

// endsInReply reports whether the results are a model's own, whose names mean nothing here.
func endsInReply(p *stages.Pipeline) bool {
	if p.EndsInImage() {
		return false
	}
	_, isModel := p.Later[len(p.Later)-1].Later.(stages.Inference)
	return isModel
}

func copyShown(tensors map[string]tensor.Tensor) map[string]tensor.Tensor {
	copies := map[string]tensor.Tensor{}
	_, hasRuns := tensors["masks"+rows.Lengths] // a model's own masks are whole pictures
	for name, t := range tensors {
		base, _, _ := strings.Cut(name, ".")
		if slices.Contains(shownTensors, base) && (base != "masks" || hasRuns) {
			t.Data = bytes.Clone(t.Data)
			copies[name] = t
		}
	}
	return copies
}

// errNothingYet says what an output with no snapshot is waiting for.
func (o *Output) errNothingYet() error {
	models := o.Pipeline.Models()
	for _, model := range models {
		if model.Subject != "" {
			return fmt.Errorf("no frame has come back from a detector on %s yet", model.Subject)
		}
	}
	if len(models) > 0 {
		return errors.New("no frame has come through this stream's model yet")
	}
	return errors.New("no frame has come through this stream yet")
}
