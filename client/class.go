package client

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/tensor"
)

// Class is one of the classes that classify has found best.
type Class struct {
	Class int
	Score float32
	Name  string // if the stage has names
}

// Classes returns those of a message that classify has made: for each row, the best first.
func (m *Message) Classes() ([][]Class, error) {
	all, shape := classesOf(m.Tensors, m.Names), m.Tensors["classes"].Shape
	if _, hasBoxes := m.Tensors["boxes"]; hasBoxes || len(shape) != 2 || len(all) == 0 || shape[1] < 1 {
		return nil, fmt.Errorf("%s: the message holds no classes of whole rows", m.Subject)
	}
	return slices.Collect(slices.Chunk(all, shape[1])), nil
}

func classesOf(tensors map[string]tensor.Tensor, names []string) (all []Class) {
	classes, _ := tensor.Values[int32](tensors["classes"])
	scores, _ := tensor.Values[float32](tensors["scores"])
	if len(classes) != len(scores) {
		return nil
	}
	for i, class := range classes {
		all = append(all, Class{Class: int(class), Score: scores[i], Name: optional(names, i)})
	}
	return all
}
