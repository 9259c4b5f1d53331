package secret

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// fileName has no room for a login, a query or another key's line, and has an ending that only a file would have.
var fileName = regexp.MustCompile(`(?i)^[\pL\pN\pM_ ./*%()\[\]+-]*\.` +
	`(mp4|m4v|mov|mkv|webm|avi|ts|mpe?g|flv|h26[45]|jpe?g|png|bmp|tiff?|webp|gif|ya?ml|json|[ct]sv|txt|names|pem|creds|` +
	`onnx|pt)$`)

// Path returns as much of a path as is known to be one, since a password in the wrong key and a URL with no scheme
// read as paths too. That is the part that exists, and then a name such as clip.mp4 if only that is missing.
func Path(path string) string {
	if exists(path) {
		return path
	}
	known := "" // ends in a slash
	for part := range strings.SplitAfterSeq(path, "/") {
		if !strings.HasSuffix(part, "/") && fileName.MatchString(part) {
			return path
		}
		if !exists(known + part) {
			break
		}
		known += part
	}
	return known + Mask
}

// IsFileName reports whether a path, as the user wrote it, can be shown without a look at a disk that may hang.
func IsFileName(path string) bool {
	return filepath.IsAbs(path) && !strings.HasPrefix(path, "//") && fileName.MatchString(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// HidePath returns an error whose text has of its path only what Path shows.
func HidePath(err error) error {
	failure, is := errors.AsType[*fs.PathError](err)
	if !is {
		return err
	}
	return errors.New(strings.Replace(err.Error(), failure.Op+" "+failure.Path, failure.Op+" "+Path(failure.Path), 1))
}
