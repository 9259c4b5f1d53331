package tensor

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

const (
	version       = 1
	lengthBytes   = 8
	dataAlignment = 64
	maxHeader     = 16 << 20
	metadataEntry = "__metadata__"
	metadataKey   = "streamd"
)

// Message is the content of a safetensors body.
type Message struct {
	Metadata
	Tensors map[string]Tensor
}

// Metadata describes a message's tensors.
type Metadata struct {
	Version int `json:"version"`
	// Seq counts a subject's messages from 0 within a Run, so a gap is a loss after the daemon.
	Seq uint64 `json:"seq"`
	// Run names one life of a stream in one daemon. Exports have none.
	Run     string   `json:"run,omitempty"`
	Layout  string   `json:"layout"` // nchw or nhwc
	Color   string   `json:"color"`  // rgb, bgr, gray, yuv, hsv or yiq
	Samples []Sample `json:"samples"`
}

// Sample describes the frame behind one row of a batch.
type Sample struct {
	Stream string `json:"stream"`
	// Index counts the source's frames in display order, skipped ones too.
	Index int64 `json:"index"`
	// PTS is the source's own time in nanoseconds.
	PTS int64 `json:"pts_ns"`
	// Arrival is the wall clock in Unix nanoseconds. Exports have none.
	Arrival int64 `json:"arrival_ns,omitempty"`
	// Width and Height are those of the upright source frame.
	Width  int `json:"width"`
	Height int `json:"height"`
	// ToSource is [a b c d e f]: the tensor's point (x, y) lies at (ax+by+c, dx+ey+f) in that frame.
	ToSource [6]float64 `json:"to_source"`
	// Region names the region or tile that the row shows.
	Region string `json:"region,omitempty"`
	// Drawn has an entry for each random stage: its name under "stage", and the values that it drew.
	Drawn []map[string]any `json:"drawn,omitempty"`
}

type headerEntry struct {
	DType   string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets [2]int `json:"data_offsets"`
}

// Header returns the bytes that, followed by t.Data, make a message with the one tensor t.
// It fills in meta.Version. Its length is a multiple of 64.
func Header(meta Metadata, name string, t Tensor) ([]byte, error) {
	meta.Version = version
	described, err := json.Marshal(meta)
	if err != nil {
		return nil, err
	}
	entries, err := json.Marshal(map[string]any{
		metadataEntry: map[string]string{metadataKey: string(described)},
		name:          headerEntry{DType: dtypes[t.DType].wire, Shape: t.Shape, Offsets: [2]int{0, len(t.Data)}},
	})
	if err != nil {
		return nil, err
	}
	header := bytes.Repeat([]byte{' '}, (lengthBytes+len(entries)+dataAlignment-1)/dataAlignment*dataAlignment)
	binary.LittleEndian.PutUint64(header, uint64(len(header)-lengthBytes))
	copy(header[lengthBytes:], entries)
	return header, nil
}

// Decode reads a message body or an exported file. The tensors share body's memory.
func Decode(body []byte) (*Message, error) {
	if len(body) < lengthBytes {
		return nil, fmt.Errorf("not a safetensors file: it has only %d bytes", len(body))
	}
	length, rest := binary.LittleEndian.Uint64(body), body[lengthBytes:]
	if limit := min(len(rest), maxHeader); length > uint64(limit) {
		return nil, fmt.Errorf("not a safetensors file: its header claims %d bytes of at most %d", length, limit)
	}
	var entries map[string]json.RawMessage
	if err := json.Unmarshal(rest[:length], &entries); err != nil {
		return nil, fmt.Errorf("safetensors header: %w", err)
	}
	meta, err := decodeMetadata(entries[metadataEntry])
	if err != nil {
		return nil, err
	}
	delete(entries, metadataEntry)
	message := &Message{Metadata: meta, Tensors: make(map[string]Tensor, len(entries))}
	for name, entry := range entries {
		if message.Tensors[name], err = decodeTensor(entry, rest[length:]); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	return message, nil
}

func decodeMetadata(entry json.RawMessage) (Metadata, error) {
	var fields map[string]string
	if json.Unmarshal(entry, &fields) != nil || fields[metadataKey] == "" {
		return Metadata{}, errors.New("the safetensors header has no streamd metadata")
	}
	var meta Metadata
	if err := json.Unmarshal([]byte(fields[metadataKey]), &meta); err != nil {
		return Metadata{}, fmt.Errorf("streamd metadata: %w", err)
	}
	if meta.Version != version {
		return Metadata{}, fmt.Errorf("the message has format version %d; this program reads version %d", meta.Version, version)
	}
	return meta, nil
}

func decodeTensor(raw json.RawMessage, data []byte) (Tensor, error) {
	var entry headerEntry
	if err := json.Unmarshal(raw, &entry); err != nil {
		return Tensor{}, err
	}
	dtype, known := dtypeOnWire(entry.DType)
	if !known {
		return Tensor{}, fmt.Errorf("unknown dtype %q", entry.DType)
	}
	begin, end := entry.Offsets[0], entry.Offsets[1]
	if begin < 0 || end < begin || end > len(data) {
		return Tensor{}, fmt.Errorf("bytes %d to %d lie outside the %d bytes of data", begin, end, len(data))
	}
	size := float64(dtype.Size()) // a float cannot wrap round to a size that fits
	for _, extent := range entry.Shape {
		if extent < 0 {
			return Tensor{}, fmt.Errorf("shape %v has a negative extent", entry.Shape)
		}
		size *= float64(extent)
	}
	if size != float64(end-begin) {
		return Tensor{}, fmt.Errorf("%s of shape %v does not make %d bytes", dtype, entry.Shape, end-begin)
	}
	return Tensor{DType: dtype, Shape: entry.Shape, Data: data[begin:end:end]}, nil
}
