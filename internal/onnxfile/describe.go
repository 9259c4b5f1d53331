package onnxfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	maxOutputs = 256
	maxAxes    = 16
	maxBatch   = 1024
)

var errDamaged = errors.New("it is not a whole ONNX model; it may be cut short, or still being written")

func describe(content message) (*Model, error) {
	graph := content.get(modelGraph).content
	if !content.isWhole() || !graph.isWhole() || graph == nil || content.get(modelOpset).whole == nil {
		return nil, errDamaged
	}
	input, err := inputOf(graph)
	if err != nil {
		return nil, err
	}
	m := &Model{Input: input, Metadata: content.entries(modelMetadata)}
	m.Classes = parseClasses(m.Metadata["names"])
	if m.HasOwnNMS() { // its loop over the rows is unrolled, and any further rows come out empty
		rows, _ := strconv.Atoi(m.Metadata["batch"])
		m.MostRows = max(rows, 1)
	}
	for info := range graph.each(graphOutput) {
		output, isScalar := readValue(info)
		switch {
		case output.Type.DType() == "" || isScalar:
			const usable = "a tensor with at least one axis, of floats, signed integers, uint8, uint16 or bool"
			return nil, fmt.Errorf("its output %s is not %s; export the model without it", output.label(), usable)
		case len(m.Outputs) == maxOutputs:
			return nil, fmt.Errorf("it has more than the limit of %d outputs", maxOutputs)
		}
		m.Outputs = append(m.Outputs, output)
	}
	if m.Outputs == nil {
		return nil, errors.New("it has no outputs")
	}
	m.EndsInSoftmax = operatorOf(graph, m.Outputs[0].Name) == "Softmax"
	return m, nil
}

// operatorOf returns what computes a value. It looks past a cast, with which a float16 model's outputs may end.
func operatorOf(graph message, value string) string {
	makers := map[string]message{}
	for node := range graph.each(graphNode) {
		makers[node.text(nodeOutput)] = node
	}
	maker := makers[value]
	if maker.text(nodeOperator) == "Cast" {
		maker = makers[maker.text(nodeInput)]
	}
	return maker.text(nodeOperator)
}

func inputOf(graph message) (Value, error) {
	isWeight := map[string]bool{} // old exporters list those as inputs too
	for initializer := range graph.each(graphInitializer) {
		isWeight[initializer.text(tensorName)] = true
	}
	var input Value
	var names []string
	for info := range graph.each(graphInput) {
		if !isWeight[info.text(valueName)] {
			input, _ = readValue(info)
			names = append(names, input.label())
		}
	}
	switch rank := len(input.Axes); {
	case names == nil:
		return input, errors.New("it has no input")
	case len(names) > 1:
		return input, fmt.Errorf("it has %d inputs (%s), and gets only the image; export it with one, or run it "+
			"behind detect", len(names), strings.Join(names[:min(len(names), 8)], ", "))
	case input.Type.DType() == "" || input.Type == Bool:
		return input, errors.New("its input is not a tensor of a type that to_dtype can give")
	case rank != 4 && rank != 5:
		return input, fmt.Errorf("its input is %s, but images have 4 axes and clips 5, the batch first", input)
	case input.Axes[0].Size > maxBatch:
		return input, fmt.Errorf("its batch is over the limit of %d rows", maxBatch)
	}
	return input, nil
}

func readValue(info message) (value Value, isScalar bool) {
	kind := info.get(valueType).content.get(typeTensor).content
	value = Value{Name: info.text(valueName), Type: Type(kind.get(typeElement).integer)}
	value.Source = value.Name
	shape := kind.get(typeShape)
	for encoded := range shape.content.each(shapeAxis) {
		if len(value.Axes) == maxAxes {
			value.Axes = nil
			return value, false
		}
		axis := Axis{Size: max(int(encoded.get(axisSize).integer), 0)} // some exporters write -1 for any
		if name := encoded.text(axisName); axis.Size == 0 && name != "?" {
			axis.Name = name
		}
		value.Axes = append(value.Axes, axis)
	}
	return value, shape.whole != nil && value.Axes == nil
}

// widen returns what to append to the file so that 16-bit floats of unknown shape come out as float32.
// The Go binding cuts such outputs short unless it is given their shape beforehand.
func (m *Model) widen() (addition message) {
	const integerAttribute = 2
	for i, output := range m.Outputs {
		if !output.Type.IsHalf() || m.Shape(output, 1) != nil {
			continue
		}
		source := []byte(output.Name + "/streamd.float32")
		to := message{}.with(attributeName, []byte("to")).
			withInteger(attributeInteger, uint64(Float32)).withInteger(attributeType, integerAttribute)
		cast := message{}.with(nodeInput, []byte(output.Name)).with(nodeOutput, source).
			with(nodeOperator, []byte("Cast")).with(nodeAttribute, to)
		kind := message{}.with(typeTensor, message{}.withInteger(typeElement, uint64(Float32)))
		info := message{}.with(valueName, source).with(valueType, kind)
		// Protobuf merges a second graph into the first.
		addition = addition.with(modelGraph, message{}.with(graphNode, cast).with(graphOutput, info))
		m.Outputs[i].Source, m.Outputs[i].Type = string(source), Float32
	}
	return addition
}
