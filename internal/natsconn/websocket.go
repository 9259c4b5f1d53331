package natsconn

import (
	"bytes"
	"encoding/binary"
)

// frames finds the protocol's bytes in what a WebSocket server sends, which is neither masked nor compressed.
type frames struct {
	upgraded  bool   // the HTTP response is over
	header    []byte // of the next frame, or the last bytes of the response
	left      uint64 // of this frame
	isControl bool
}

// scan gives the contents of data frames to a function that returns how much of them may be passed on.
// It returns the same of data.
func (f *frames) scan(data []byte, contents func([]byte) int) int {
	for at := 0; at < len(data); {
		if f.left == 0 {
			f.addToHeader(data[at])
			at++
			continue
		}
		size := int(min(f.left, uint64(len(data)-at)))
		if !f.isControl {
			if passed := contents(data[at : at+size]); passed < size {
				return at + passed
			}
		}
		f.left -= uint64(size)
		at += size
	}
	return len(data)
}

func (f *frames) addToHeader(next byte) {
	const control, has16Bits = 0x08, 126
	f.header = append(f.header, next)
	header := f.header
	if !f.upgraded {
		f.header = header[max(len(header)-3, 0):]
		if bytes.Equal(header, []byte("\r\n\r\n")) {
			f.upgraded, f.header = true, nil
		}
		return
	}
	switch {
	case len(header) == 2 && header[1] < has16Bits:
		f.left = uint64(header[1])
	case len(header) == 4 && header[1] == has16Bits:
		f.left = uint64(binary.BigEndian.Uint16(header[2:]))
	case len(header) == 10:
		f.left = binary.BigEndian.Uint64(header[2:])
	default:
		return
	}
	f.isControl = header[0]&control != 0
	f.header = header[:0]
}
