package demux

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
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
}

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
	} else if size := unpadded(d.ctx, file, info.Size()); size < info.Size() {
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

// unpadded closes the file if ctx ends, since there may be gigabytes of padding to read.
func unpadded(ctx context.Context, file *os.File, size int64) int64 {
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	return extent.Unpadded(file, size)
}
