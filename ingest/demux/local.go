package demux

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/extent"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/internal/location"
)

// Local is what a source needs to read pipes and growing files.
type Local struct {
	// Patience is how long a pipe may be silent. Without it there is no limit.
	Patience time.Duration
	// Follower, if set, follows a live file as it is written.
	Follower *Follower
	// IsIndexed means that the file will not change, and may be opened for every clip.
	IsIndexed bool
	// Bytes, if set, are read in place of the path.
	Bytes Bytes
}

// longPadding is too many bytes to read at each opening.
const longPadding = 64 << 10

// unpaddedSizes has one for each indexed file with long padding, by its path, size and time.
var unpaddedSizes sync.Map

// openLocal takes the reading of a path over where FFmpeg would do it wrong: it cannot be interrupted in a pipe,
// stops at the present end of a growing file, and takes padding for damage.
func (d *Demuxer) openLocal(options map[string]string) error {
	if d.options.Kind != location.File {
		return nil
	}
	source, err := d.localReader(options)
	if cause, hasPath := errors.AsType[*fs.PathError](err); hasPath {
		return explainFile(cause.Err) // the caller names the source
	}
	if source == nil {
		return err
	}
	// FFmpeg's own reading of files would bring this, which keeps a local playlist off the network.
	options[whitelistOption] = cmp.Or(options[whitelistOption], "file,crypto,data")
	delete(options, "rw_timeout") // which that would take, and which would now be refused as unused
	return d.container.ReadFrom(source)
}

// localReader returns nil where FFmpeg is to read.
func (d *Demuxer) localReader(options map[string]string) (io.ReadCloser, error) {
	o := d.options
	info, err := os.Stat(o.Path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSocket != 0:
		return nil, failure.New(failure.Unsupported,
			"it is a socket; have its program write to a named pipe, or serve the video at a tcp:// address")
	case info.Mode()&fs.ModeNamedPipe != 0, info.Mode()&fs.ModeCharDevice != 0 && options[av.FormatOption] == "":
		return openPipe(d.ctx, o.Path, o.Local.Patience)
	case !info.Mode().IsRegular(), options["follow"] != "", options["seekable"] != "": // options of FFmpeg's reading
		return nil, nil
	}
	file, err := os.Open(o.Path)
	if err != nil {
		return nil, err
	}
	var source io.ReadCloser
	if o.IsLive(false) && o.Local.Follower != nil {
		source, err = d.follow(file, options)
	} else if size := d.unpadded(file, info); size < info.Size() {
		source, d.end.isPadded = filePart{io.NewSectionReader(file, 0, size), file}, true
	}
	if source == nil {
		_ = file.Close()
	}
	return source, err
}

// filePart is the start of a file.
type filePart struct {
	*io.SectionReader
	io.Closer
}

// unpadded closes the file at a stop, since there may be gigabytes of padding to read.
func (d *Demuxer) unpadded(file *os.File, info fs.FileInfo) int64 {
	key, isIndexed := [3]any{file.Name(), info.Size(), info.ModTime().UnixNano()}, d.options.Local.IsIndexed
	if known, isKnown := unpaddedSizes.Load(key); isKnown && isIndexed {
		return known.(int64)
	}
	defer context.AfterFunc(d.ctx, func() { _ = file.Close() })()
	size := extent.Unpadded(file, info.Size())
	if isIndexed && info.Size()-size > longPadding {
		unpaddedSizes.Store(key, size)
	}
	return size
}
