package tensor

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Version is that of the message format.
const Version = 1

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
	Layout  string   `json:"layout"` // nchw or nhwc; for clips ncthw, nthwc or ntchw
	Color   string   `json:"color"`  // rgb, bgr, gray, yuv, hsv or yiq
	Samples []Sample `json:"samples"`
	// Names has the name of each value of the tensor "classes", if the pipeline knows them.
	Names []string `json:"names,omitempty"`
	// Text is a model's reply, if that was text or JSON.
	Text string `json:"text,omitempty"`
	// Crops has what is no tensor in the results of each_box, by that stage's name for them.
	Crops map[string]CropNotes `json:"crops,omitempty"`
	// Zones are the crossings, entries and exits that this frame has shown.
	Zones []ZoneEvent `json:"zones,omitempty"`
	// Outlines are those of the lines and areas. Only a snapshot has them.
	Outlines []Outline `json:"outlines,omitempty"`
	// Outputs describes the tensors of a dataset that has the key outputs, in the config's order.
	Outputs []Output `json:"outputs,omitempty"`
	// ClassCount is how many classes a dataset with multi_label has. Others have none.
	ClassCount *int `json:"class_count,omitempty"`
}

// Output describes the tensor of its Name. The first has no Samples, since the message's own are its.
type Output struct {
	Name    string   `json:"name"`
	Layout  string   `json:"layout"`
	Color   string   `json:"color"`
	Samples []Sample `json:"samples,omitempty"`
}

// CropNotes describes the crops of one each_box stage. Names and Text have an entry for each, or are nil.
type CropNotes struct {
	// Layout and Color are those of the crops' image.
	Layout string `json:"layout,omitempty"`
	Color  string `json:"color,omitempty"`
	// Names has the names of each crop's classes, the best first.
	Names [][]string `json:"names,omitempty"`
	Text  []string   `json:"text,omitempty"`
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
	// Camera is when the camera says that it took the frame, in Unix nanoseconds, if it says so.
	Camera int64 `json:"camera_ns,omitempty"`
	// Damaged marks a frame that has errors, or was predicted from one that is damaged or missing.
	Damaged bool `json:"damaged,omitempty"`
	// Width and Height are those of the upright source frame.
	Width  int `json:"width"`
	Height int `json:"height"`
	// ToSource is [a b c d e f]: the tensor's point (x, y) lies at (ax+by+c, dx+ey+f) in that frame.
	ToSource [6]float64 `json:"to_source"`
	// Region names the region or tile that the row shows.
	Region string `json:"region,omitempty"`
	// Drawn has an entry for each random stage: its name under "stage", and the values that it drew.
	Drawn []map[string]any `json:"drawn,omitempty"`
	// Visible is the polygon in the frame that the row can show, if padding stands where more of the frame would be.
	Visible [][2]float32 `json:"visible,omitempty"`
	// Padding marks a row that only fills a batch up: with zeros, or in a dataset with another sample.
	Padding bool `json:"padding,omitempty"`

	// The rest are set in datasets, where Stream is the dataset's name, and Index and PTS are of a clip's first frame.
	Path string `json:"path,omitempty"`
	// Label is the number of the Class, or -1 if the video has none.
	Label *int   `json:"label,omitempty"`
	Class string `json:"class,omitempty"`
	// Labels are the numbers of all its classes, in a dataset with multi_label.
	Labels []int `json:"labels,omitempty"`
	// Row is the video's place in the dataset, or that of its row in the manifest, from 0.
	Row *int `json:"row,omitempty"`
	// View tells apart the clips and crops of one Row in an epoch, from 0.
	View *int `json:"view,omitempty"`
	// Columns has the manifest's other values.
	Columns map[string]string `json:"columns,omitempty"`
	// Indices has the Index of each frame. A live clip has them too.
	Indices []int `json:"indices,omitempty"`
	// Skipped says why the sample that this one stands in for could not be read.
	Skipped string `json:"skipped,omitempty"`
}

// Header returns the bytes that, followed by t.Data, make a message with the one tensor t.
// It fills in meta.Version. Its length is a multiple of 64.
func Header(meta Metadata, name string, t Tensor) ([]byte, error) {
	return HeaderOf(meta, map[string]Tensor{name: t})
}

// HeaderOf is Header for any number of tensors, whose data follows in their Order.
func HeaderOf(meta Metadata, tensors map[string]Tensor) ([]byte, error) {
	return encodeHeader(&meta, tensors)
}

// Decode reads a message body or an exported file. The tensors share body's memory.
func Decode(body []byte) (*Message, error) {
	tensors, described, err := parse(body)
	if err != nil {
		return nil, err
	}
	meta, err := decodeMetadata(described)
	if err != nil {
		return nil, err
	}
	return &Message{meta, tensors}, nil
}

func decodeMetadata(entry json.RawMessage) (Metadata, error) {
	var fields struct{ Streamd string }
	if json.Unmarshal(entry, &fields) != nil || fields.Streamd == "" {
		return Metadata{}, errors.New("the safetensors header has no streamd metadata")
	}
	var meta Metadata
	if err := json.Unmarshal([]byte(fields.Streamd), &meta); err != nil {
		return Metadata{}, fmt.Errorf("streamd metadata: %w", err)
	}
	if meta.Version != Version {
		return Metadata{}, fmt.Errorf("the message has format version %d; this program reads version %d",
			meta.Version, Version)
	}
	return meta, nil
}
