// Package testmodel writes small ONNX models, which ONNX Runtime runs as it does any other.
package testmodel

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/streamd-io/streamd/tensor"
)

// The dynamic axes of a shape.
const (
	Batch = -1 // as long as every other Batch
	Any   = -2
)

// Bool is a type that only models have.
const Bool tensor.DType = "bool"

// Types has ONNX's number for each type, as Cast wants it.
var Types = map[tensor.DType]int{
	tensor.Float32: 1, tensor.Uint8: 2, tensor.Int32: 6, tensor.Int64: 7, "string": 8, Bool: 9, tensor.Float16: 10,
}

// Model is a graph in opset 17.
type Model struct {
	Inputs, Outputs []Value
	Nodes           []Node
	Weights         map[string]tensor.Tensor
	Metadata        map[string]string
	// External is the name of a file beside the model for its weights, unless they are to be inside it.
	External string
}

// Value is an input or an output. With a nil Shape, the file does not say.
type Value struct {
	Name  string
	DType tensor.DType
	Shape []int
}

// Node is one operator. Its attributes are lists of integers, or single ones.
type Node struct {
	Operator   string
	Inputs     []string
	Output     string
	Attributes map[string]any
}

// Op returns a node.
func Op(operator, output string, inputs ...string) Node {
	return Node{Operator: operator, Inputs: inputs, Output: output, Attributes: map[string]any{}}
}

// With sets an attribute.
func (n Node) With(name string, value any) Node {
	n.Attributes[name] = value
	return n
}

// Write saves the model in a folder, and returns its path.
func (m Model) Write(t testing.TB, folder, name string) string {
	t.Helper()
	content, external := m.Encode()
	if m.External != "" {
		if err := os.WriteFile(filepath.Join(folder, m.External), external, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// Encode returns the model's file, and that of its external data.
func (m Model) Encode() (content, external []byte) {
	graph := field(2, "test")
	for _, node := range m.Nodes {
		graph = append(graph, field(1, node.encode())...)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Weights)) {
		weight := m.Weights[name]
		data := field(9, weight.Data)
		if m.External != "" {
			data = slices.Concat(entry(13, "location", m.External), entry(13, "offset", strconv.Itoa(len(external))),
				entry(13, "length", strconv.Itoa(len(weight.Data))), field(14, 1))
			external = append(external, weight.Data...)
		}
		encoded := slices.Concat(field(1, weight.Shape), field(2, Types[weight.DType]), field(8, name), data)
		graph = append(graph, field(5, encoded)...)
	}
	for _, input := range m.Inputs {
		graph = append(graph, field(11, input.encode())...)
	}
	for _, output := range m.Outputs {
		graph = append(graph, field(12, output.encode())...)
	}
	content = slices.Concat(field(1, 8), field(7, graph), field(8, field(2, 17)))
	for _, key := range slices.Sorted(maps.Keys(m.Metadata)) {
		content = append(content, entry(14, key, m.Metadata[key])...)
	}
	return content, external
}

func (n Node) encode() (encoded []byte) {
	for _, input := range n.Inputs {
		encoded = append(encoded, field(1, input)...)
	}
	encoded = slices.Concat(encoded, field(2, n.Output), field(4, n.Operator))
	for _, name := range slices.Sorted(maps.Keys(n.Attributes)) {
		value := slices.Concat(field(3, n.Attributes[name]), field(20, 2))
		if list, isList := n.Attributes[name].([]int); isList {
			value = slices.Concat(field(8, list), field(20, 7))
		}
		encoded = append(encoded, field(5, slices.Concat(field(1, name), value))...)
	}
	return encoded
}

func (v Value) encode() []byte {
	kind, shape := field(1, Types[v.DType]), []byte{}
	for _, size := range v.Shape {
		axis := field(1, size)
		switch size {
		case Batch:
			axis = field(2, "batch")
		case Any:
			axis = nil
		}
		shape = append(shape, field(1, axis)...)
	}
	if v.Shape != nil {
		kind = append(kind, field(2, shape)...)
	}
	return slices.Concat(field(1, v.Name), field(2, field(1, kind)))
}

func entry(number protowire.Number, key, value string) []byte {
	return field(number, slices.Concat(field(1, key), field(2, value)))
}

// field encodes one field of a message in onnx.proto.
func field(number protowire.Number, value any) (encoded []byte) {
	switch value := value.(type) {
	case int:
		return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(value))
	case []int:
		for _, each := range value {
			encoded = append(encoded, field(number, each)...)
		}
	case string:
		return field(number, []byte(value))
	case []byte:
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
	}
	return encoded
}
