// Package textfile reads the text files that people write: configs, manifests, lists of names, passwords and keys.
// Its errors leave out the path, which may be a secret that was written in the wrong place.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	// ErrTooLong is the error for a text that is over its limit.
	ErrTooLong = errors.New("the file is too long")
	// ErrNotRegular is in the error for a folder, a pipe, a socket or a device.
	ErrNotRegular = errors.New("not a regular file")
)

// Check says why a path is not that of a regular file. It opens nothing, so it cannot wait for a pipe's writer.
func Check(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return withoutPath(err)
	}
	return checkMode(info.Mode())
}

func checkMode(mode fs.FileMode) error {
	kind := "device"
	switch mode.Type() {
	case 0:
		return nil
	case fs.ModeDir:
		kind = "folder"
	case fs.ModeNamedPipe:
		kind = "pipe"
	case fs.ModeSocket:
		kind = "socket"
	}
	return fmt.Errorf("it is a %s, %w", kind, ErrNotRegular)
}

// Read returns the text of a regular file, of up to limit bytes. A byte-order mark is removed, UTF-16 that has one
// becomes UTF-8, and CRLF and CR become LF. Other bytes stay, so the caller can name the line of any that is not UTF-8.
func Read(path string, limit int) ([]byte, error) {
	file, _, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decode(file, limit)
}

// Open opens a regular file, whatever it holds.
func Open(path string) (file *os.File, size int64, err error) {
	if err := Check(path); err != nil {
		return nil, 0, err
	}
	file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe may have taken its place by now
	if err != nil {
		return nil, 0, withoutPath(err)
	}
	info, err := file.Stat()
	if err == nil {
		err = checkMode(info.Mode())
	}
	if err != nil {
		file.Close()
		return nil, 0, withoutPath(err)
	}
	return file, info.Size(), nil
}

// ReadArgument is Read for a path on the command line, which may also be a pipe such as /dev/stdin.
// It waits for that pipe's writer.
func ReadArgument(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	return decode(file, limit)
}

func decode(file io.Reader, limit int) ([]byte, error) {
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(limit)+1))
	switch {
	case len(text) > limit:
		return nil, ErrTooLong
	case err != nil:
		return nil, withoutPath(err)
	}
	return WithLF(text), nil
}

// WithLF ends each line with LF, whether it had that, CRLF or CR.
func WithLF(text []byte) []byte {
	text = bytes.ReplaceAll(text, []byte("\r\r\n"), []byte("\n")) // CRLF that Windows has converted once more
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}

func withoutPath(err error) error {
	if failure, is := errors.AsType[*fs.PathError](err); is {
		return failure.Err
	}
	return err
}
