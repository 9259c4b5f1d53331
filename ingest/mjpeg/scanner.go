// Package mjpeg finds the JPEGs in a camera's stream by their own markers, since its boundaries, types and lengths
// may all be wrong. It is not for other programs.
package mjpeg

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/streamd-io/streamd/ingest/failure"
)

const (
	// MaxPictureBytes bounds what a scanner holds.
	MaxPictureBytes = 64 << 20
	readBytes       = 64 << 10
	partHeadBytes   = 512 // before a picture are kept, for what they say of it
)

var (
	errTooLarge  = failure.New(failure.OverLimit, "a picture is over the limit of %d MiB", MaxPictureBytes>>20)
	statedLength = regexp.MustCompile(`(?i)content-length\s*:\s*(\d+)\s*\n(?:[^\r\n]+\r?\n)*\r?\n$`)
)

// Picture is a JPEG, or as much of one as came.
type Picture struct {
	Data []byte // until the scanner is used again
	Cut  bool
}

// Scanner reads pictures, and passes over all else. Its zero value needs a Reset.
type Scanner struct {
	from   io.Reader
	err    error
	buffer []byte
	next   int // in the buffer, where the search for a picture goes on
	length int // of the first picture, if it is known
	// hasStrayed is set after a cut that may have led into the next picture's head, and so to its thumbnail.
	hasStrayed bool

	endsPictures bool // the camera has sent an end marker
	omitsEnds    bool // it has not, and the last picture had the length that it stated
}

// Reset begins another answer of the same camera. The length is that of an answer of one picture, or 0.
func (s *Scanner) Reset(from io.Reader, length int) {
	s.from, s.err, s.buffer, s.next, s.length = from, nil, s.buffer[:0], 0, length
}

// Next returns a picture as soon as its last byte has come. After the last it returns the reader's error.
func (s *Scanner) Next() (Picture, error) {
	for !s.findStart() {
		if !s.read() {
			return Picture{}, s.err
		}
	}
	length := s.takeLength()
	isDoubtful := s.hasStrayed && !beginsPart(s.buffer[:s.next])
	s.hasStrayed = false
	w := walk{at: 2}
	for {
		data := s.buffer[s.next:]
		switch state := w.advance(data); {
		case state == whole:
			s.endsPictures, s.omitsEnds = true, false
			s.next += w.at
			return Picture{Data: data[:w.at], Cut: isDoubtful}, nil
		case state == interrupted:
			return s.takeUnended(w, length), nil
		case s.err != nil:
			w.at = len(data)
			return s.takeUnended(w, length), nil //nolint:nilerr // the next call returns it
		case s.omitsEnds && w.hasScan && length > 0 && len(data) >= length:
			s.next += length
			return Picture{Data: data[:length]}, nil
		case len(data) > MaxPictureBytes:
			return Picture{}, errTooLarge
		}
		s.read()
	}
}

// findStart moves on to the next picture, or else as far as it can.
func (s *Scanner) findStart() (found bool) {
	for {
		offset := bytes.Index(s.buffer[s.next:], start)
		if offset < 0 {
			s.next = max(s.next, len(s.buffer)-len(start))
			return false
		}
		s.next += offset
		if s.next+len(start) == len(s.buffer) {
			return false
		}
		if canFollowStart(s.buffer[s.next+len(start)]) {
			return true
		}
		s.next++
	}
}

// takeLength returns what was stated for the picture that begins, or 0.
func (s *Scanner) takeLength() (length int) {
	length, s.length = s.length, 0
	if s.endsPictures {
		return 0 // it is of no use then
	}
	if stated := statedLength.FindSubmatch(s.buffer[max(s.next-partHeadBytes, 0):s.next]); stated != nil {
		length, _ = strconv.Atoi(string(stated[1]))
	}
	return length
}

// takeUnended returns a picture that has no end marker. It is cut, unless the camera sends none and the end of
// its part is known. The decoder then tells whether all is there.
func (s *Scanner) takeUnended(w walk, length int) Picture {
	data := s.buffer[s.next:][:w.at]
	s.next += len(data)
	if !w.hasScan {
		s.hasStrayed = w.hasThumbnail && s.err == nil
		return Picture{Data: data, Cut: true}
	}
	end, isKnown := partEnd(data, length)
	s.omitsEnds = !s.endsPictures && isKnown && end == length
	return Picture{Data: data[:end], Cut: s.endsPictures || !isKnown}
}

// partEnd returns where a picture ends, in bytes that go on to the next one.
func partEnd(data []byte, length int) (end int, isKnown bool) {
	tail := max(len(data)-partHeadBytes, 0)
	boundary := bytes.LastIndex(data[tail:], []byte("\n--"))
	if boundary < 0 {
		return len(data), length == len(data)
	}
	end = tail + boundary
	if end != length && data[end-1] == '\r' {
		end--
	}
	return end, length == 0 || end == length
}

// read waits for more, and lets go of what is no longer needed.
func (s *Scanner) read() (hasMore bool) {
	if s.err != nil {
		return false
	}
	if done := s.next - partHeadBytes; done > 0 {
		s.buffer = slices.Delete(s.buffer, 0, done)
		s.next -= done
	}
	s.buffer = slices.Grow(s.buffer, readBytes)
	var n int
	n, s.err = s.from.Read(s.buffer[len(s.buffer):][:readBytes])
	s.buffer = s.buffer[:len(s.buffer)+n]
	return true
}
