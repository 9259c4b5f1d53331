package demux

import (
	"io"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/extent"
	"github.com/streamd-io/streamd/ingest/failure"
)

const sniffBytes = 32 << 10

var (
	errEmpty       = failure.New(failure.NoVideo, "the file is empty")
	errNamesOthers = failure.New(failure.Unsupported,
		"it is a playlist, and only a local one may name other files; list the videos themselves")

	listFormats = []string{"hls", "dash", "concat", "imf", "sdp"}
)

// Bytes is a file that the system cannot open, as on a server or in an archive. One demuxer reads it at a time.
type Bytes interface {
	io.ReadSeeker
	io.ReaderAt
	Size() int64
	// Opened hears that an indexed file's header has been read.
	Opened()
}

// borrowed stays open when its container closes.
type borrowed struct{ sizedReader }

type sizedReader interface {
	io.ReadSeeker
	Size() int64
}

func (borrowed) Close() error { return nil }

// openBytes reads them just as a local file is read, except that they can lead FFmpeg to no other file or URL.
func (d *Demuxer) openBytes(file Bytes) error {
	if file.Size() == 0 {
		return errEmpty
	}
	source := borrowed{file}
	if size := extent.Unpadded(file, file.Size()); size < file.Size() {
		source, d.end.isPadded = borrowed{io.NewSectionReader(file, 0, size)}, true
	}
	_, _ = source.Seek(0, io.SeekStart)
	if err := d.container.ReadFrom(source); err != nil {
		return err
	}
	target, options := d.options.forFFmpeg()
	options[whitelistOption] = "none"
	err := d.readHeader(target, options)
	if err != nil || slices.Contains(listFormats, d.container.Name) {
		head := make([]byte, sniffBytes)
		n, _ := file.ReadAt(head, 0)
		if err == nil || slices.Contains(listFormats, av.Sniff(target, head[:n])) {
			return errNamesOthers
		}
	}
	return err
}
