package testmodel

import (
	"slices"

	"github.com/streamd-io/streamd/tensor"
)

// Means returns a model whose output "means" has the mean of each row's second axis: [N,3] for nchw.
// As a classifier, it says which of red, green and blue is strongest.
func Means(dtype tensor.DType, shape ...int) Model {
	return Model{
		Inputs:  []Value{{"images", dtype, shape}},
		Outputs: []Value{{"means", tensor.Float32, shape[:2]}},
		Nodes: []Node{
			Op("Cast", "floats", "images").With("to", Types[tensor.Float32]),
			Op("ReduceMean", "means", "floats").With("axes", []int{2, 3, 4}[:len(shape)-2]).With("keepdims", 0),
		},
	}
}

// Constant returns a model whose output "output" is the same for each row, whatever the picture.
// The reply is of float32, and its first axis is 1.
func Constant(reply tensor.Tensor, dtype tensor.DType, shape ...int) Model {
	ones := []int64{-1, 1, 1, 1, 1}[:len(reply.Shape)]
	return Model{
		Inputs:  []Value{{"images", dtype, shape}},
		Outputs: []Value{{"output", tensor.Float32, slices.Concat(shape[:1], reply.Shape[1:])}},
		Weights: map[string]tensor.Tensor{
			"reply": reply, "zero": tensor.Of([]float32{0}, 1), "shape": tensor.Of(ones, len(ones)),
		},
		Nodes: []Node{
			Op("Cast", "floats", "images").With("to", Types[tensor.Float32]),
			Op("ReduceMean", "means", "floats").With("axes", []int{1, 2, 3, 4}[:len(shape)-1]),
			Op("Reshape", "rows", "means", "shape"),
			Op("Mul", "zeros", "rows", "zero"),
			Op("Add", "output", "zeros", "reply"),
		},
	}
}
