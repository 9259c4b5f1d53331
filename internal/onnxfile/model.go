// Package onnxfile reads what an ONNX file says of its input, outputs and classes, without ONNX Runtime.
// Its errors leave out the path, which may be a secret that was written in the wrong place.
package onnxfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/tensor"
)

// Model describes a file as it was when it was read.
type Model struct {
	Path string
	// Digest is of its content, with any external data.
	Digest   string
	Input    Value
	Outputs  []Value
	Metadata map[string]string
	// Classes are the names in its metadata, if it has any.
	Classes []string
	// EndsInSoftmax says that its first output is probabilities already.
	EndsInSoftmax bool
	// MostRows, unless it is 0, is the most rows that it answers, though its batch is dynamic.
	MostRows int
}

// Value is an input or an output.
type Value struct {
	Name string
	// Source is what a session calls it.
	Source string
	Type   Type
	Axes   []Axis // nil if the file does not say
}

// Axis has a Size, or else is dynamic. Dynamic axes of one Name are equally long.
type Axis struct {
	Size int
	Name string
}

// Type is ONNX's number for an element type.
type Type int

// Some of the Types.
const (
	Float32  Type = 1
	Bool     Type = 9
	Float16  Type = 10
	BFloat16 Type = 16
)

var dtypes = map[Type]tensor.DType{
	Float32: tensor.Float32, 2: tensor.Uint8, 3: tensor.Int8, 4: tensor.Uint16, 5: tensor.Int16, 6: tensor.Int32,
	7: tensor.Int64, Bool: tensor.Uint8, Float16: tensor.Float16, 11: tensor.Float64, BFloat16: tensor.BFloat16,
}

// DType returns "" if no message can hold the type.
func (t Type) DType() tensor.DType { return dtypes[t] }

// IsHalf reports whether it is a float of 16 bits.
func (t Type) IsHalf() bool { return t == Float16 || t == BFloat16 }

// Batch returns how many rows the model takes at a time, or 0 if it takes any number.
func (m *Model) Batch() int { return m.Input.Axes[0].Size }

var ownNMS = regexp.MustCompile(`['"]nms['"]: *[Tt]rue`)

// HasOwnNMS reports whether Ultralytics has exported it with nms=True.
func (m *Model) HasOwnNMS() bool { return ownNMS.MatchString(m.Metadata["args"]) }

// HasFixedSize reports whether all its rows are of one shape.
func (m *Model) HasFixedSize() bool {
	return !slices.ContainsFunc(m.Input.Axes[1:], func(axis Axis) bool { return axis.Size == 0 })
}

// KeepsRows reports whether the file promises that each output has a row for every row of the input.
func (m *Model) KeepsRows() bool {
	return !slices.ContainsFunc(m.Outputs, func(output Value) bool {
		return output.Axes == nil || !m.isBatch(output.Axes[0])
	})
}

func (m *Model) isBatch(axis Axis) bool { return axis == m.Input.Axes[0] && axis != Axis{} }

// Shape returns that of an output for so many rows of input, or nil if the file does not settle it.
func (m *Model) Shape(output Value, rows int) (shape []int) {
	for _, axis := range output.Axes {
		switch {
		case axis.Size > 0:
			shape = append(shape, axis.Size)
		case m.isBatch(axis):
			shape = append(shape, rows)
		default:
			return nil
		}
	}
	return shape
}

// Fits reports whether a tensor of that shape can be this value, leaving the rows aside.
func (v Value) Fits(shape []int) bool {
	fits := func(axis Axis, size int) bool { return axis.Size == 0 || axis.Size == size }
	return slices.EqualFunc(v.Axes[1:], shape[1:], fits)
}

// String is like float32[?,3,640,640].
func (v Value) String() string {
	sizes := make([]string, len(v.Axes))
	for i, axis := range v.Axes {
		sizes[i] = "?"
		if axis.Size > 0 {
			sizes[i] = strconv.Itoa(axis.Size)
		}
	}
	return fmt.Sprintf("%s[%s]", v.Type.DType(), cmp.Or(strings.Join(sizes, ","), "…"))
}

var unusual = regexp.MustCompile(`[^\w./:-]`)

// label is the value's name, fit for a message.
func (v Value) label() string { return fmt.Sprintf("%.40s", unusual.ReplaceAllString(v.Name, "?")) }
