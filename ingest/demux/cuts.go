package demux

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/extent"
	"github.com/streamd-io/streamd/internal/location"
)

var (
	errCutShort   = errors.New("it ends before its container says that it does")
	errShrunk     = errors.New("it has shrunk while it was read")
	errUnfinished = errors.New("its last frame ends in the zeros that pad the file")

	zeroedEnd = make([]byte, 8)
)

// fileEnd is what it takes to tell whether a file has ended where it should.
type fileEnd struct {
	size     int64 // when it was opened; not above 0 for what is not checked
	isPadded bool
	lastByte int64 // of the last frame
	// Some encoders end every frame with zeros, so the last one is compared with the one before.
	lastZeroed, previousZeroed bool
	verdict                    error // once it has ended
}

// noteEnd must see each packet that is read.
func (d *Demuxer) noteEnd(p *av.Packet) {
	if d.container.Name == "nut" && p.IsShort() { // the other demuxers flag it themselves
		p.Mark(av.Corrupt)
	}
	if e := &d.end; e.size > 0 && p.StreamIndex() == d.Stream() {
		e.previousZeroed, e.lastZeroed = e.lastZeroed, e.isPadded && bytes.HasSuffix(p.Data(), zeroedEnd)
		e.lastByte = p.Pos() + int64(p.Size())
	}
}

// checkEnd takes what the demuxer makes of a file's end. Most demuxers say nothing when their file is cut short.
func (d *Demuxer) checkEnd(ending error) error {
	if d.end.size <= 0 || d.live || d.isPlaylist() {
		return ending
	}
	size := d.container.Size()
	if errors.Is(ending, io.EOF) {
		_, _ = d.options.Log.During(func() error {
			if cut := d.findCut(size); cut != nil {
				ending = cut
			}
			return nil
		})
	}
	if size > d.end.size && !errors.Is(ending, io.EOF) {
		ending = fmt.Errorf("%w; it is still being written, and live: true would follow it", ending)
	}
	d.end.verdict = ending
	return ending
}

func (d *Demuxer) findCut(size int64) error {
	name, isRemote := d.container.Name, d.options.Kind != location.File
	if !isRemote {
		if _, err := d.container.ReadAt(make([]byte, 1), d.end.size-1); err != nil {
			return errShrunk
		}
	}
	switch {
	case d.end.lastZeroed && !d.end.previousZeroed:
		return errUnfinished
	case strings.HasPrefix(name, "mov") && d.stream.IndexedEnd() > size:
		return errCutShort
	case name == "yuv4mpegpipe" && d.end.lastByte < size: // it drops the part of a frame
		return errCutShort
	case extent.IsCutShort(name, d.container, size, isRemote):
		return errCutShort
	default:
		return nil
	}
}
