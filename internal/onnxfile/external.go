package onnxfile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

const maxDepth = 64

type kind int

const (
	modelKind kind = iota + 1
	functionKind
	graphKind
	nodeKind
	attributeKind
	tensorKind
)

// waysToTensors has the fields of each kind of message in which there may be tensors.
var waysToTensors = map[kind]map[protowire.Number]kind{
	modelKind:    {modelGraph: graphKind, modelFunction: functionKind},
	functionKind: {functionNode: nodeKind},
	graphKind:    {graphNode: nodeKind, graphInitializer: tensorKind},
	nodeKind:     {nodeAttribute: attributeKind},
	attributeKind: {
		attributeTensor: tensorKind, attributeTensors: tensorKind, attributeGraph: graphKind, attributeGraphs: graphKind,
	},
}

// embed returns a message with its tensors' external data inside it, or nil if they have none.
// ONNX Runtime would map those files, and crash once the next export has overwritten them.
func (r *reader) embed(m message, of kind, depth int) (result message, err error) {
	if depth > maxDepth {
		return nil, errors.New("its graphs are nested too deeply")
	}
	if of == tensorKind {
		return r.embedTensor(m)
	}
	copied, at := 0, 0
	for f := range m.fields() {
		start := at
		at += len(f.whole)
		inner := waysToTensors[of][f.number]
		if inner == 0 {
			continue
		}
		changed, err := r.embed(f.content, inner, depth+1)
		if err != nil {
			return nil, err
		}
		if changed != nil {
			result = append(result, m[copied:start]...).with(f.number, changed)
			copied = at
		}
	}
	if result == nil {
		return nil, nil
	}
	return append(result, m[copied:]...), nil
}

func (r *reader) embedTensor(m message) (result message, err error) {
	const external = 1
	if m.get(tensorLocation).integer != external {
		return nil, nil
	}
	place := m.entries(tensorExternal)
	offset, offsetErr := strconv.ParseUint(cmp.Or(place["offset"], "0"), 10, 62)
	length, lengthErr := strconv.ParseUint(cmp.Or(place["length"], "0"), 10, 62)
	if !filepath.IsLocal(place["location"]) || offsetErr != nil || lengthErr != nil {
		return nil, errors.New("its external data must be in files in the model's folder")
	}
	data, err := r.read(filepath.Join(r.folder, place["location"]), int64(offset), int64(length))
	if err != nil {
		return nil, fmt.Errorf("its external data, %s: %w", Value{Name: place["location"]}.label(), err)
	}
	for f := range m.fields() {
		if f.number != tensorExternal && f.number != tensorLocation {
			result = append(result, f.whole...)
		}
	}
	return result.with(tensorBytes, data), nil
}
