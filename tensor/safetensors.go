package tensor

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	lengthBytes   = 8
	dataAlignment = 64
	metadataEntry = "__metadata__"

	maxHeader  = 16 << 20
	maxTensors = 1024
	maxEntry   = 4096 // bytes that describe one tensor
	maxRank    = 32
)

type headerEntry struct {
	DType   string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets [2]int `json:"data_offsets"`
}

// Encode returns a safetensors file. It fills in the version of meta, which may be nil.
func Encode(meta *Metadata, tensors map[string]Tensor) ([]byte, error) {
	header, err := encodeHeader(meta, tensors)
	if err != nil {
		return nil, err
	}
	parts := [][]byte{header}
	for _, t := range place(tensors) {
		parts = append(parts, t.Data)
	}
	return slices.Concat(parts...), nil
}

// Order returns the names of tensors as their data lies in a file. The widest elements come first, which aligns every
// tensor with no gaps.
func Order(tensors map[string]Tensor) (names []string) {
	for _, t := range place(tensors) {
		names = append(names, t.name)
	}
	return names
}

// Load reads the tensors of any safetensors file. They share body's memory.
func Load(body []byte) (map[string]Tensor, error) {
	tensors, _, err := parse(body)
	return tensors, err
}

func parse(body []byte) (tensors map[string]Tensor, metadata json.RawMessage, err error) {
	if len(body) < lengthBytes {
		return nil, nil, fmt.Errorf("not a safetensors file: it has only %d bytes", len(body))
	}
	length, rest := binary.LittleEndian.Uint64(body), body[lengthBytes:]
	if limit := min(len(rest), maxHeader); length > uint64(limit) {
		return nil, nil, fmt.Errorf("not a safetensors file: its header claims %d bytes of at most %d", length, limit)
	}
	// Entry by entry, so that the limits hold before anything of that size is made.
	header := json.NewDecoder(bytes.NewReader(rest[:length]))
	if start, _ := header.Token(); start != json.Delim('{') || !json.Valid(rest[:length]) {
		return nil, nil, errors.New("the safetensors header is not a JSON object")
	}
	tensors = map[string]Tensor{}
	for count := 0; header.More(); count++ {
		if count > maxTensors {
			return nil, nil, fmt.Errorf("the safetensors header names more than %d tensors", maxTensors)
		}
		var entry json.RawMessage
		key, _ := header.Token() // it is valid JSON
		_ = header.Decode(&entry)
		if name, _ := key.(string); name == metadataEntry {
			metadata = entry
		} else if tensors[name], err = decodeTensor(entry, rest[length:]); err != nil {
			return nil, nil, fmt.Errorf("tensor %.60q: %w", name, err)
		}
	}
	return tensors, metadata, nil
}

func decodeTensor(raw json.RawMessage, data []byte) (Tensor, error) {
	if len(raw) > maxEntry {
		return Tensor{}, fmt.Errorf("its description has %d bytes of at most %d", len(raw), maxEntry)
	}
	var entry headerEntry
	if err := json.Unmarshal(raw, &entry); err != nil {
		return Tensor{}, err
	}
	dtype, known := dtypeOnWire(entry.DType)
	if !known {
		return Tensor{}, fmt.Errorf("unknown dtype %.20q", entry.DType)
	}
	begin, end := entry.Offsets[0], entry.Offsets[1]
	if begin < 0 || end < begin || end > len(data) {
		return Tensor{}, fmt.Errorf("bytes %d to %d lie outside the %d bytes of data", begin, end, len(data))
	}
	t := Tensor{DType: dtype, Shape: entry.Shape, Data: data[begin:end:end]}
	return t, t.Check()
}

// Check reports a tensor whose type and shape do not fit its data.
func (t Tensor) Check() error {
	if len(t.Shape) > maxRank {
		return fmt.Errorf("its shape has %d axes of at most %d", len(t.Shape), maxRank)
	}
	size := float64(t.DType.Size()) // a float cannot wrap round to a size that fits
	for _, extent := range t.Shape {
		if extent < 0 {
			return fmt.Errorf("shape %v has a negative extent", t.Shape)
		}
		size *= float64(extent)
	}
	if size != float64(len(t.Data)) || t.DType.Size() == 0 {
		return fmt.Errorf("%s of shape %v does not make %d bytes", t.DType, t.Shape, len(t.Data))
	}
	return nil
}
