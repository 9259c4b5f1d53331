package tensor

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// usualHeader is room for the header of one frame.
const usualHeader = 448

// placed is a tensor, and where its data starts.
type placed struct {
	Tensor
	name  string
	start int
}

// place lists the tensors in their Order.
func place(tensors map[string]Tensor) []placed {
	list := make([]placed, 0, len(tensors))
	for name, t := range tensors {
		list = append(list, placed{Tensor: t, name: name})
	}
	slices.SortFunc(list, func(a, b placed) int {
		return cmp.Or(b.DType.Size()-a.DType.Size(), strings.Compare(a.name, b.name))
	})
	for i := 1; i < len(list); i++ {
		list[i].start = list[i-1].start + len(list[i-1].Data)
	}
	return list
}

// encodeHeader writes the entries by name, as encoding/json does those of a map.
func encodeHeader(meta *Metadata, tensors map[string]Tensor) (header []byte, err error) {
	entries := place(tensors)
	for _, entry := range entries {
		if entry.name == metadataEntry {
			return nil, fmt.Errorf("a tensor cannot be named %s", metadataEntry)
		}
		if err := entry.Check(); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", entry.name, err)
		}
	}
	if meta != nil {
		entries = append(entries, placed{name: metadataEntry})
	}
	slices.SortFunc(entries, func(a, b placed) int { return strings.Compare(a.name, b.name) })

	header = append(make([]byte, lengthBytes, usualHeader), '{')
	for i, entry := range entries {
		if i > 0 {
			header = append(header, ',')
		}
		header = append(appendString(header, entry.name), ':')
		if entry.name != metadataEntry {
			header = appendTensor(header, entry)
		} else if header, err = appendMetadata(header, *meta); err != nil {
			return nil, err
		}
	}
	header = append(header, '}')
	if size := len(header) - lengthBytes; size > maxHeader-dataAlignment { // which no reader would take
		return nil, fmt.Errorf("the message's metadata has %d bytes, and the limit is %d MiB", size, maxHeader>>20)
	}
	for len(header)%dataAlignment != 0 {
		header = append(header, ' ')
	}
	binary.LittleEndian.PutUint64(header, uint64(len(header)-lengthBytes))
	return header, nil
}

func appendTensor(text []byte, t placed) []byte {
	text = appendString(append(text, `{"dtype":`...), dtypes[t.DType].wire)
	text = appendList(append(text, `,"shape":`...), t.Shape, appendInt)
	text = appendList(append(text, `,"data_offsets":`...), []int{t.start, t.start + len(t.Data)}, appendInt)
	return append(text, '}')
}

// appendMetadata puts the JSON in a string, since safetensors allows nothing else there.
func appendMetadata(text []byte, meta Metadata) ([]byte, error) {
	meta.Version = Version
	described, err := meta.appendJSON(make([]byte, 0, usualHeader))
	text = appendString(append(text, `{"streamd":`...), described)
	return append(text, '}'), err
}
