package onnx

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// try shows the model a blank picture, to find out what its file leaves open. Each size is run once.
func (s *session) try(trial *plan.Trial) error {
	image := trial.Image
	shapes, isKnown := s.trials.Load(image)
	if !isKnown {
		outputs, err := s.runBlank(image, 1)
		if err != nil && s.file.HasFixedSize() {
			return nil //nolint:nilerr // it may be only a blank picture that the model cannot take
		}
		if err != nil {
			return fmt.Errorf("on %s, %w; give it another size, such as a multiple of 32", image.Describe(1), err)
		}
		if !s.keepsRows.Load() && s.file.Batch() == 0 { // exporters often give each output's batch a name of its own
			two, _ := s.runBlank(image, 2)
			s.keepsRows.Store(slices.EqualFunc(outputs, two, isDoubled))
		}
		shapes = s.reply(outputs).Outputs
		s.trials.Store(image, shapes)
	}
	return trial.Check(shapes.(map[string]tensor.Tensor))
}

// AnswerBlank returns a model's outputs for one blank picture, in their order. It uses the CPU, so it may be called
// before a GPU has been opened.
func AnswerBlank(file *onnxfile.Model, image plan.Image) ([]tensor.Tensor, error) {
	var r Runtime
	s, err := r.hold(plan.Model{File: file, Provider: cpu}, 1)
	if err != nil {
		return nil, err
	}
	defer r.release(s)
	return s.runInParts(context.Background(), blank(image, 1))
}

func blank(image plan.Image, rows int) tensor.Tensor {
	return tensor.Tensor{DType: image.DType, Shape: image.Shape(rows), Data: make([]byte, rows*image.Bytes())}
}

// runBlank returns outputs with no data.
func (s *session) runBlank(image plan.Image, rows int) ([]tensor.Tensor, error) {
	outputs, err := s.runInParts(context.Background(), blank(image, rows))
	for i := range outputs {
		outputs[i].Data = nil
	}
	return outputs, err
}

func isDoubled(one, two tensor.Tensor) bool {
	return one.Shape[0] == 1 && two.Shape[0] == 2 && slices.Equal(one.Shape[1:], two.Shape[1:])
}
