package onnx

import (
	"context"
	"fmt"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// try shows the model a blank picture, to find out what its file leaves open. Each size is run once.
func (s *session) try(trial *plan.Trial) error {
	image := trial.Image
	shapes, isKnown := s.trials.Load(image)
	if !isKnown {
		blank := tensor.Tensor{DType: image.DType, Shape: image.Shape(1), Data: make([]byte, image.Bytes())}
		outputs, err := s.runInParts(context.Background(), blank)
		if err != nil && s.file.HasFixedSize() {
			return nil //nolint:nilerr // it may be only a blank picture that the model cannot take
		}
		if err != nil {
			return fmt.Errorf("on %s, %w; give it another size, such as a multiple of 32", image.Describe(1), err)
		}
		for i := range outputs {
			outputs[i].Data = nil
		}
		shapes = s.reply(outputs).Outputs
		s.trials.Store(image, shapes)
	}
	return trial.Check(shapes.(map[string]tensor.Tensor))
}
