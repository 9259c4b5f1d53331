package mjpeg

import (
	"bytes"
	"encoding/binary"
)

// The second bytes of JPEG's markers.
const (
	stuffing         = 0x00
	firstSegment     = 0xc0 // no lower one has a meaning
	firstRestart     = 0xd0
	lastRestart      = 0xd7
	startOfImage     = 0xd8
	endOfImage       = 0xd9
	startOfScan      = 0xda
	firstApplication = 0xe0 // and up: segments that may hold anything
	fill             = 0xff
)

// lookaheadBytes are a picture's start, its first marker, and the high byte of that one's length.
const lookaheadBytes = 5

var start = []byte{fill, startOfImage, fill}

// canFollowStart tells a picture from sound or other bytes that happen to begin like one.
func canFollowStart(marker byte) bool {
	return marker >= firstSegment && (marker < firstRestart || marker > startOfScan)
}

type state int

const (
	unfinished state = iota
	whole
	interrupted // by the next picture, or by bytes that no picture has
)

// walk finds the end of a picture. It steps over each segment, since one may hold a thumbnail.
type walk struct {
	at           int // all before has been looked at
	searched     int // for the next picture
	hasScan      bool
	hasThumbnail bool
}

// advance takes the picture's bytes so far, and carries on where it stopped.
func (w *walk) advance(data []byte) state {
	for w.at+2 <= len(data) {
		if data[w.at] != fill {
			if !w.hasScan && data[w.at] != 0 { // some encoders pad their segments with zeros
				return interrupted
			}
			w.skipToMarker(data)
			continue
		}
		switch marker := data[w.at+1]; {
		case marker == fill:
			w.at++
		case w.hasScan && (marker == stuffing || marker >= firstRestart && marker <= lastRestart):
			w.at += 2
		case w.hasScan && marker == endOfImage:
			w.at += 2
			return whole
		case marker != startOfScan && !canFollowStart(marker):
			return interrupted
		case w.at+4 > len(data):
			return unfinished
		default:
			end := w.at + 2 + int(binary.BigEndian.Uint16(data[w.at+2:]))
			if w.findNextPicture(data, end) {
				return interrupted
			}
			if end+lookaheadBytes-1 > len(data) && (marker != startOfScan || end > len(data)) {
				return unfinished
			}
			w.at, w.hasScan = end, w.hasScan || marker == startOfScan
		}
	}
	return unfinished
}

// findNextPicture moves to one that begins in the segment that ends at end, which then was cut.
func (w *walk) findNextPicture(data []byte, end int) (found bool) {
	mayHoldThumbnail := data[w.at+1] >= firstApplication
	for w.searched = max(w.searched, w.at+2); w.searched < min(end, len(data)-lookaheadBytes+1); w.searched++ {
		rest := data[w.searched:]
		if rest[0] != fill || !bytes.HasPrefix(rest, start) || !canFollowStart(rest[3]) {
			continue
		}
		// A quantisation table could have the other bytes, but not a zero.
		if beginsPart(data[:w.searched]) || !mayHoldThumbnail && rest[4] == 0 {
			w.at = w.searched
			return true
		}
		w.hasThumbnail = true
	}
	return false
}

// beginsPart takes what comes before a picture.
func beginsPart(before []byte) bool {
	return bytes.HasSuffix(before, []byte("\n\r\n")) || bytes.HasSuffix(before, []byte("\n\n"))
}

func (w *walk) skipToMarker(data []byte) {
	if !w.hasScan {
		w.at++
	} else if next := bytes.IndexByte(data[w.at:], fill); next >= 0 {
		w.at += next
	} else {
		w.at = len(data)
	}
}
