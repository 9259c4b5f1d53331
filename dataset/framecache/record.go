package framecache

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/streamd-io/streamd/tensor"
)

// A record is a frame's pixels, and then its format as JSON, the length of that, and its time.
const endBytes = 2 + 8

// Trailer returns what follows the pixels in a frame's record.
func Trailer(format tensor.Format, pts time.Duration) []byte {
	text, _ := json.Marshal(format) // if that fails, so does Parse
	data := binary.LittleEndian.AppendUint16(text, uint16(len(text)))
	return binary.LittleEndian.AppendUint64(data, uint64(pts))
}

// Parser takes records apart. It remembers the last format, which is nearly always the next one too.
type Parser struct {
	text   []byte
	format tensor.Format
}

// Parse returns a record's pixels, and its frame with no planes. That is nil if the record is malformed.
func (p *Parser) Parse(record []byte) (pixels []byte, frame *tensor.Frame) {
	end := len(record) - endBytes
	if end < 0 {
		return nil, nil
	}
	start := end - int(binary.LittleEndian.Uint16(record[end:]))
	if start < 0 || start == end {
		return nil, nil
	}
	if text := record[start:end]; !slices.Equal(text, p.text) {
		var format tensor.Format
		if json.Unmarshal(text, &format) != nil || !isReadable(format) {
			return nil, nil
		}
		p.text, p.format = slices.Clone(text), format
	}
	pts := time.Duration(binary.LittleEndian.Uint64(record[end+2:]))
	return record[:start], &tensor.Frame{Format: p.format, PTS: pts}
}

// isReadable reports whether a format is one that a decoder might give. The kernels trust it.
func isReadable(f tensor.Format) bool {
	within := func(least, greatest int, values ...int) bool {
		return slices.Min(values) >= least && slices.Max(values) <= greatest
	}
	for _, c := range f.Components {
		if !within(0, 2, c.Plane, c.ShiftX, c.ShiftY) || !within(1, 8, c.Step, c.Offset+1) {
			return false
		}
	}
	hasSamples := within(8, 16, f.Depth) && within(0, 16-f.Depth, f.Shift)
	return hasSamples && within(1, tensor.MaxSide, f.Width, f.Height) && f.Model <= tensor.Gray
}
