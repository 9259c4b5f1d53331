// Package extent tells from a file's bytes where it is meant to end. It is not for other programs.
//
// It goes by the sizes and end marks of each format, and never by durations or counts of frames, which sound files
// often state wrongly.
package extent

import (
	"bytes"
	"encoding/binary"
	"io"
)

// headBytes hold the headers that are searched.
const headBytes = 64 << 10

var big, little = binary.BigEndian, binary.LittleEndian

// file remembers whether a read has failed, so that its parsers need not.
type file struct {
	reader io.ReaderAt
	size   int64
	failed bool
}

// at returns so many bytes, with zeros for those that the file lacks.
func (f *file) at(offset int64, count int) []byte {
	data := make([]byte, count)
	if offset >= 0 && offset < f.size && !f.failed {
		there := data[:min(int64(count), f.size-offset)]
		n, _ := f.reader.ReadAt(there, offset)
		f.failed = n < len(there)
	}
	return data
}

// has reports whether a walk through the file may go on at an offset.
func (f *file) has(offset int64) bool { return offset < f.size && !f.failed }

// afterInHead returns so many bytes that follow a mark, or zeros.
func (f *file) afterInHead(mark string, count int) []byte {
	_, rest, _ := bytes.Cut(f.at(0, headBytes), []byte(mark))
	return append(rest, make([]byte, count)...)
}

// contentEnd returns where the run of 0x00 or 0xff begins that the file ends with, or else its size.
func (f *file) contentEnd() int64 {
	fill := f.at(f.size-1, 1)[0]
	end := f.size
	for block := int64(512); (fill == 0 || fill == 0xff) && end > 0 && !f.failed; block = min(2*block, 1<<20) {
		start := max(end-block, 0)
		data := f.at(start, int(end-start))
		if bytes.Count(data, []byte{fill}) < len(data) {
			for data[end-start-1] == fill {
				end--
			}
			break
		}
		end = start
	}
	return end
}

// length keeps a size that a file states from overflowing a sum.
func length(stated uint64) int64 { return int64(min(stated, 1<<60)) }
