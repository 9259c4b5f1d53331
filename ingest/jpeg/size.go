package jpeg

import (
	"encoding/binary"
	"errors"
	"image"

	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/tensor"
)

// RFC 2435 has one byte for each side, which counts eight pixels. Cameras let it wrap, or stop at its top, or send 0.
const (
	wrap    = 2048
	maxSide = wrap - 8
)

var (
	// ErrShort is that of a picture with fewer blocks than its size needs.
	ErrShort = errors.New("a JPEG ends too soon")
	// ErrSize is that of a picture that would come out wrong.
	ErrSize = failure.New(failure.Unsupported, "its JPEG pictures are larger than their packets say, which is at most "+
		"2,040 pixels a side; lower the camera's resolution, or set it to H.264 or H.265")
)

// Sizer holds the size that a camera's pictures state against the blocks that they hold.
type Sizer struct {
	Announced image.Point // by the camera's description, if at all

	stated, actual image.Point // of the last picture that was counted, and was whole
	bytes          int         // of its scan
}

// Doubt has the next picture's blocks counted. FFmpeg's decoder may not notice that the last few are missing.
func (z *Sizer) Doubt() { z.bytes = 0 }

// Correct writes the true size into a picture. It counts blocks only when the stated size changes or the bytes double.
func (z *Sizer) Correct(picture []byte) error {
	header, data := Split(picture)
	frame := Find(header, SOF0, SOF1).Body
	if len(frame) < 5 {
		return nil
	}
	height, width := frame[1:3], frame[3:5]
	stated := image.Pt(int(binary.BigEndian.Uint16(width)), int(binary.BigEndian.Uint16(height)))
	if stated != z.stated || len(data) >= 2*z.bytes {
		s := newScan(header, data)
		if s == nil {
			return nil
		}
		actual, err := z.find(s, stated)
		if err != nil {
			return err
		}
		z.stated, z.actual, z.bytes = stated, actual, len(data)
	}
	binary.BigEndian.PutUint16(width, uint16(z.actual.X))
	binary.BigEndian.PutUint16(height, uint16(z.actual.Y))
	return nil
}

func (z *Sizer) find(s *scan, stated image.Point) (image.Point, error) {
	count := s.countMCUs()
	columns, rows := s.grid(stated)
	extra := count - columns*rows
	switch {
	case extra < 0:
		return stated, ErrShort
	case extra < min(rows, columns): // it may have a few bytes to spare
		return stated, nil
	case s.fits(z.Announced, count) && mayStandFor(stated.X, z.Announced.X) && mayStandFor(stated.Y, z.Announced.Y):
		return z.Announced, nil
	case stated == image.Point{}, stated.X == maxSide, stated.Y == maxSide: // these say nothing of the true size
		return stated, ErrSize
	}
	var fitting []image.Point
	for x := stated.X; x <= tensor.MaxSide; x += wrap {
		for y := stated.Y; y <= tensor.MaxSide; y += wrap {
			if s.fits(image.Pt(x, y), count) {
				fitting = append(fitting, image.Pt(x, y))
			}
		}
	}
	switch {
	case len(fitting) == 1:
		return fitting[0], nil
	case len(fitting) == 0 && extra == columns && columns != rows && count > 0: // its height was rounded down
		return stated, nil
	default:
		return stated, ErrSize
	}
}

func mayStandFor(stated, actual int) bool {
	off := (actual - stated + wrap + 7) % wrap
	return actual <= tensor.MaxSide && (stated == 0 || stated == maxSide || off < 15)
}

func (s *scan) grid(size image.Point) (columns, rows int) {
	return (size.X + s.mcuWidth - 1) / s.mcuWidth, (size.Y + s.mcuHeight - 1) / s.mcuHeight
}

func (s *scan) fits(size image.Point, count int) bool {
	columns, rows := s.grid(size)
	return count > 0 && columns*rows == count
}
