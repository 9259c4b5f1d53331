package onnxfile

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of the fields in onnx.proto.
const (
	modelGraph, modelOpset, modelMetadata, modelFunction               = 7, 8, 14, 25
	graphNode, graphInitializer, graphInput, graphOutput               = 1, 5, 11, 12
	functionNode                                                       = 7
	nodeInput, nodeOutput, nodeOperator, nodeAttribute                 = 1, 2, 4, 5
	attributeName, attributeInteger, attributeType                     = 1, 3, 20
	attributeTensor, attributeGraph, attributeTensors, attributeGraphs = 5, 6, 10, 11
	tensorName, tensorBytes, tensorExternal, tensorLocation            = 8, 9, 13, 14
	valueName, valueType                                               = 1, 2
	typeTensor, typeElement, typeShape                                 = 1, 1, 2
	shapeAxis, axisSize, axisName                                      = 1, 1, 2
	entryKey, entryValue                                               = 1, 2
)

// message is the encoding of a protobuf message. Reading its fields in place spares a copy of the weights.
type message []byte

type field struct {
	number  protowire.Number
	whole   []byte  // with its tag
	content message // if it is text or a message
	integer int64
}

// fields stops at any damage.
func (m message) fields() iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := []byte(m); len(rest) > 0; {
			number, kind, length := protowire.ConsumeField(rest)
			if length < 0 {
				return
			}
			f := field{number: number, whole: rest[:length]}
			_, _, tag := protowire.ConsumeTag(rest)
			switch kind {
			case protowire.BytesType:
				f.content, _ = protowire.ConsumeBytes(rest[tag:])
			case protowire.VarintType:
				integer, _ := protowire.ConsumeVarint(rest[tag:])
				f.integer = int64(integer)
			}
			if !yield(f) {
				return
			}
			rest = rest[length:]
		}
	}
}

func (m message) isWhole() bool {
	length := 0
	for f := range m.fields() {
		length += len(f.whole)
	}
	return length == len(m)
}

// each yields the contents of a repeated field.
func (m message) each(number protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for f := range m.fields() {
			if f.number == number && !yield(f.content) {
				return
			}
		}
	}
}

// get returns the zero field if there is none.
func (m message) get(number protowire.Number) (last field) {
	for f := range m.fields() {
		if f.number == number {
			last = f
		}
	}
	return last
}

func (m message) text(number protowire.Number) string { return string(m.get(number).content) }

// entries reads a repeated pair of key and value.
func (m message) entries(number protowire.Number) map[string]string {
	all := map[string]string{}
	for entry := range m.each(number) {
		all[entry.text(entryKey)] = entry.text(entryValue)
	}
	return all
}

func (m message) with(number protowire.Number, content []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), content)
}

func (m message) withInteger(number protowire.Number, integer uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), integer)
}
