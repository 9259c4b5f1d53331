// Package textfile reads the text files that people write: configs, manifests, lists of names and passwords.
package textfile

import (
	"errors"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLong is Read's error for a text that is over its limit.
var ErrTooLong = errors.New("the file is too long")

// Read returns up to limit bytes of text. A byte-order mark is removed, and UTF-16 that has one becomes UTF-8.
// Other bytes stay as they are, so that the caller can name the line of any that are not UTF-8.
func Read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(limit)+1))
	if len(text) > limit {
		return nil, ErrTooLong
	}
	return text, err
}
