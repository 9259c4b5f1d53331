// Package rows reads and picks the rows of named tensors, each of which has one for every box or crop.
//
// Rows that differ in size, such as JPEGs, lie end to end along the first dimension. A second tensor, whose name
// has the suffix Lengths, says how much of that dimension each takes.
package rows

import (
	"slices"
	"strings"

	"github.com/streamd-io/streamd/tensor"
)

// Lengths ends the name of the int32 tensor that has the length of each row of another.
const Lengths = ".lengths"

// Put adds a tensor whose rows differ in length.
func Put[T tensor.Element](tensors map[string]tensor.Tensor, name string, each [][]T) {
	lengths := make([]int32, len(each))
	for i, row := range each {
		lengths[i] = int32(len(row))
	}
	all := slices.Concat(each...)
	tensors[name] = tensor.Of(all, len(all))
	tensors[name+Lengths] = tensor.Of(lengths, len(lengths))
}

// Run returns so many rows of a tensor whose rows are equally long. They share its memory.
func Run(t tensor.Tensor, first, count int) tensor.Tensor {
	size := len(t.Data) / t.Shape[0]
	shape := slices.Concat([]int{count}, t.Shape[1:])
	return tensor.Tensor{DType: t.DType, Shape: shape, Data: t.Data[first*size:][:count*size]}
}

// IsLengths reports whether a tensor only describes the rows of another.
func IsLengths(tensors map[string]tensor.Tensor, name string) bool {
	described, hasSuffix := strings.CutSuffix(name, Lengths)
	_, exists := tensors[described]
	return hasSuffix && exists
}

// Count returns how many rows a tensor claims. Ask before Split, if the tensor comes from outside: one with no
// elements may claim any number.
func Count(tensors map[string]tensor.Tensor, name string) int {
	if lengths, isRagged := tensors[name+Lengths]; isRagged {
		return len(lengths.Data) / 4
	}
	if shape := tensors[name].Shape; len(shape) > 0 {
		return shape[0]
	}
	return 0
}

// Split returns the rows of a tensor, which share its memory. It returns nil if the lengths do not add up.
func Split(tensors map[string]tensor.Tensor, name string) []tensor.Tensor {
	whole := tensors[name]
	if len(whole.Shape) == 0 {
		return nil
	}
	step := len(whole.Data) / max(whole.Shape[0], 1)
	described, isRagged := tensors[name+Lengths]
	if !isRagged {
		each := make([]tensor.Tensor, whole.Shape[0])
		for i := range each {
			each[i] = tensor.Tensor{DType: whole.DType, Shape: whole.Shape[1:], Data: whole.Data[i*step:][:step]}
		}
		return each
	}
	lengths, _ := tensor.Values[int32](described)
	each, start := make([]tensor.Tensor, len(lengths)), 0
	for i, length := range lengths {
		end := start + int(length)
		if end < start || end > whole.Shape[0] {
			return nil
		}
		shape := slices.Concat([]int{int(length)}, whole.Shape[1:])
		each[i] = tensor.Tensor{DType: whole.DType, Shape: shape, Data: whole.Data[start*step : end*step]}
		start = end
	}
	if start != whole.Shape[0] {
		return nil
	}
	return each
}

// Pick returns copies of the tensors with only the given rows, in that order.
func Pick(tensors map[string]tensor.Tensor, picked []int) map[string]tensor.Tensor {
	result := make(map[string]tensor.Tensor, len(tensors))
	for name, whole := range tensors {
		_, isRagged := tensors[name+Lengths]
		each := Split(tensors, name)
		part := tensor.Tensor{DType: whole.DType, Shape: slices.Concat([]int{0}, whole.Shape[1:])}
		for _, row := range picked {
			part.Data = append(part.Data, each[row].Data...)
			if isRagged {
				part.Shape[0] += each[row].Shape[0]
			} else {
				part.Shape[0]++
			}
		}
		result[name] = part
	}
	return result
}
