package onnxfile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"sync"
	"time"

	"github.com/streamd-io/streamd/internal/textfile"
)

// maxBytes is protobuf's limit for a message, less room for what widen adds.
const maxBytes = math.MaxInt32 - 1<<20

type reading struct {
	model  *Model
	stamps textfile.Stamps
	err    error
	at     time.Time
}

// readings has the last of each path, since thousands of streams may name one file at every reload.
var readings sync.Map

// Read describes a file. Whether or not it can, it returns the stamps of those that it has tried to read.
func Read(path string) (*Model, textfile.Stamps, error) {
	stored, _ := readings.Load(path)
	last, found := stored.(reading)
	mayHavePassed := last.err != nil && time.Since(last.at) > time.Second // as a fault of a network mount does
	if !found || mayHavePassed || !maps.Equal(last.stamps, last.stamps.Now()) {
		r := newReader(path)
		last.model, _, last.err = r.load(path)
		last.stamps, last.at = r.stamps, time.Now()
		readings.Store(path, last)
	}
	return last.model, last.stamps, last.err
}

// Content returns the model for a session, as one piece that needs no file.
func (m *Model) Content() ([]byte, error) {
	now, content, err := newReader(m.Path).load(m.Path)
	if err == nil && now.Digest != m.Digest {
		return nil, errors.New("the file has changed since the config was read")
	}
	return content, err
}

// reader reads a model and its external data.
type reader struct {
	folder string
	stamps textfile.Stamps
	room   int64 // in bytes
}

func newReader(path string) *reader {
	return &reader{folder: filepath.Dir(path), stamps: textfile.Stamps{}, room: maxBytes}
}

func (r *reader) load(path string) (*Model, []byte, error) {
	const headBytes = 16
	head, err := r.read(path, 0, headBytes)
	if err == nil {
		err = recognize(head)
	}
	if err != nil {
		return nil, nil, err
	}
	content, err := r.read(path, 0, 0)
	if err != nil {
		return nil, nil, err
	}
	m, err := describe(content)
	if err != nil {
		return nil, nil, err
	}
	embedded, err := r.embed(content, modelKind, 0)
	if err != nil {
		return nil, nil, err
	}
	if embedded != nil {
		content = embedded
	}
	m.Path, m.Digest = path, fmt.Sprintf("%x", sha256.Sum256(content))
	return m, append(content, m.widen()...), nil
}

// recognize refuses other kinds of file by their first bytes.
func recognize(head []byte) error {
	switch starts := func(text string) bool { return bytes.HasPrefix(head, []byte(text)) }; {
	case starts("\x08"): // the tag of ir_version
		return nil
	case starts("version https://"):
		return errors.New("it is a Git LFS pointer, not the model itself; run git lfs pull")
	case starts("PK\x03\x04"), starts("\x80\x02"):
		return errors.New("it is a PyTorch checkpoint or another archive, not an ONNX model; " +
			"export it with torch.onnx.export, or with yolo export format=onnx")
	case starts("<"), starts("\n"):
		return errors.New("it is a web page or other text, not an ONNX model; download the raw file")
	default:
		return errors.New("it is not an ONNX model")
	}
}

// read returns a part of a file. A length of 0 stands for all the rest.
func (r *reader) read(path string, offset, length int64) ([]byte, error) {
	if _, has := r.stamps[path]; !has {
		r.stamps[path] = textfile.Stamp(path)
	}
	file, size, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	length = cmp.Or(length, size-offset)
	r.room -= length
	switch {
	case length < 0 || offset+length > size:
		return nil, errors.New("the file is too short; it may be cut off, or still being written")
	case r.room < 0:
		return nil, errors.New("the model is over the limit of 2 GiB; run it behind detect")
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(file, offset, length), data); err != nil {
		return nil, errors.New("the file cannot be read to its end")
	}
	return data, nil
}
