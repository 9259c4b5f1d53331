package storage

import (
	"context"
	"errors"
	"io"
	"os"
)

// Reader reads one version of a file, on one goroutine. After a failure it only fails.
type Reader struct {
	store    *Store
	file     *File
	ctx      context.Context
	position int64
	err      error

	local *os.File
	spans
}

// Open makes no request. Until Expect is called, the reader is best at small reads in several places.
func (s *Store) Open(ctx context.Context, f *File) *Reader {
	r := &Reader{store: s, file: f, ctx: ctx}
	if !IsURL(f.Key) {
		var err error
		r.local, err = os.Open(f.whole.path)
		r.err = withoutPath(err)
	}
	return r
}

// Close does nothing to a nil reader.
func (r *Reader) Close() {
	if r != nil {
		_ = r.local.Close()
	}
}

// Err returns the failure that the reader has met. Whoever reads through FFmpeg must ask, since that hides some.
func (r *Reader) Err() error {
	if r == nil {
		return nil
	}
	return r.err
}

// Size returns the file's.
func (r *Reader) Size() int64 { return r.file.size }

// Seek costs nothing.
func (r *Reader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.position
	case io.SeekEnd:
		offset += r.Size()
	}
	if offset < 0 {
		return r.position, errors.New("seeking before the start")
	}
	r.position = offset
	return offset, nil
}

// Read returns what is at hand, so a reader that fills its buffer causes no request.
func (r *Reader) Read(to []byte) (int, error) {
	n, err := r.readSome(to, r.position)
	r.position += int64(n)
	return n, err
}

// ReadAt leaves the position.
func (r *Reader) ReadAt(to []byte, offset int64) (filled int, err error) {
	for filled < len(to) && err == nil {
		var n int
		n, err = r.readSome(to[filled:], offset+int64(filled))
		filled += n
	}
	return filled, err
}

func (r *Reader) readSome(to []byte, offset int64) (n int, err error) {
	switch {
	case r.err != nil:
		return 0, r.err
	case offset < 0 || offset >= r.Size():
		return 0, io.EOF
	case r.local == nil:
		var data []byte
		data, r.err = r.remoteAt(offset)
		return copy(to, data), r.err
	}
	n, err = r.local.ReadAt(to[:min(int64(len(to)), r.Size()-offset)], r.file.offset+offset)
	if r.err = withoutPath(err); errors.Is(err, io.EOF) {
		r.err = ErrChanged
	}
	return n, r.err
}
