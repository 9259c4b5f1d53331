package wire

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/tensor"
)

// jsonHead is all of a JSON body but the tensors' values, which stand beside it under their names.
type jsonHead struct {
	tensor.Metadata
	// Tensors is left out if there are only the boxes, scores and classes of nms.
	Tensors map[string]jsonTensor `json:"tensors,omitzero"`
}

// jsonTensor says what nested lists cannot.
type jsonTensor struct {
	DType tensor.DType `json:"dtype"`
	Shape []int        `json:"shape"`
	// Ragged says that the values are a list of rows, which are to be joined end to end.
	Ragged bool `json:"ragged,omitempty"`
	// Values are here if the tensor's name is one of the head's keys.
	Values json.RawMessage `json:"values,omitempty"`
}

var headKeys = func() (keys []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[jsonHead]()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}()

// isHeadKey ignores case, as Go's decoder does.
func isHeadKey(name string) bool {
	return slices.ContainsFunc(headKeys, func(key string) bool { return strings.EqualFold(key, name) })
}

var plainNames = []string{"boxes", "scores", "classes"}

func plainDetections(count int) map[string]jsonTensor {
	return map[string]jsonTensor{
		"boxes":   {DType: tensor.Float32, Shape: []int{count, 4}},
		"scores":  {DType: tensor.Float32, Shape: []int{count}},
		"classes": {DType: tensor.Int32, Shape: []int{count}},
	}
}

func arePlainDetections(tensors map[string]tensor.Tensor) bool {
	isLike := func(t tensor.Tensor, want jsonTensor) bool {
		return t.DType == want.DType && slices.Equal(t.Shape, want.Shape)
	}
	return maps.EqualFunc(tensors, plainDetections(len(tensors["scores"].Data)/4), isLike)
}

// EncodeJSON returns a message's body in the JSON encoding.
func EncodeJSON(m *tensor.Message) ([]byte, error) {
	head, names := jsonHead{Metadata: m.Metadata}, plainNames
	head.Version = tensor.Version
	if !arePlainDetections(m.Tensors) {
		head.Tensors, names = map[string]jsonTensor{}, slices.Sorted(maps.Keys(m.Tensors))
	}
	var members []byte
	for _, name := range names {
		t := m.Tensors[name]
		if err := t.Check(); err != nil {
			return nil, fmt.Errorf("tensor %.60q: %w", name, err)
		}
		ragged := raggedRows(m.Tensors, name)
		entry := jsonTensor{DType: t.DType, Shape: append([]int{}, t.Shape...), Ragged: ragged != nil}
		if isHeadKey(name) {
			entry.Values = appendValues(nil, name, t, ragged)
		} else {
			key, _ := json.Marshal(name) // a string always encodes
			members = append(append(append(members, ','), key...), ':')
			members = appendValues(members, name, t, ragged)
		}
		if head.Tensors != nil {
			head.Tensors[name] = entry
		}
	}
	body, err := json.Marshal(head)
	if err != nil {
		return nil, err
	}
	if size := len(body) + len(members); size > MaxBody {
		return nil, fmt.Errorf("as JSON the message has %d bytes of at most %d; use encoding: tensors", size, MaxBody)
	}
	return slices.Concat(body[:len(body)-1], members, []byte("}")), nil
}

// raggedRows returns a tensor's rows if they differ in size, and otherwise nil.
func raggedRows(tensors map[string]tensor.Tensor, name string) []tensor.Tensor {
	if _, isRagged := tensors[name+rows.Lengths]; !isRagged {
		return nil
	}
	return rows.Split(tensors, name)
}

// DecodeJSON reads what EncodeJSON has written.
func DecodeJSON(body []byte) (*tensor.Message, error) {
	var head jsonHead
	var members map[string]json.RawMessage
	if err := json.Unmarshal(body, &head); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(body, &members); err != nil {
		return nil, err
	}
	if head.Tensors == nil {
		count := 0
		for range words(members["scores"]) {
			count++
		}
		head.Tensors = plainDetections(count)
	}
	m := &tensor.Message{Metadata: head.Metadata, Tensors: map[string]tensor.Tensor{}}
	for name, entry := range head.Tensors {
		if entry.Values == nil {
			entry.Values = members[name]
		}
		t, err := parseValues(entry)
		if err != nil {
			return nil, fmt.Errorf("tensor %.60q: %w", name, err)
		}
		m.Tensors[name] = t
	}
	return m, nil
}

// Decode reads a message's body in either encoding.
func Decode(message *nats.Msg, body []byte) (*tensor.Message, error) {
	if message.Header.Get(HeaderEncoding) == "json" {
		return DecodeJSON(body)
	}
	return tensor.Decode(body)
}
