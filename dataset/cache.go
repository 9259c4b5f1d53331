package dataset

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/secret"
)

// cacheVersion rises with any change to what an index holds or to how it is made.
const cacheVersion = 4

// stamp tells that a file has changed.
type stamp struct{ size, modified, changed int64 }

func stampOf(path string) (stamp, error) {
	info, err := os.Stat(path)
	if cause, is := errors.AsType[*fs.PathError](err); is {
		return stamp{}, cause.Err
	}
	if !info.Mode().IsRegular() {
		return stamp{}, errors.New("it is not a regular file")
	}
	return stamp{info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ctim.Nano()}, nil
}

// cache has a file for each video, so that datasets and processes can share it with no lock.
// The file is a line that says what it was made from and by, the index's checksum, and the index.
type cache struct {
	folder   string
	track    int // -1 for the main one
	asStored bool
	log      *slog.Logger
	warning  sync.Once
}

func (c *cache) place(v *video) (path string, heading []byte) {
	key := fmt.Appendln(nil, v.path, c.track)
	if c.asStored { // the index has the frames' orientation
		key = append(key, "as stored"...)
	}
	name := fmt.Sprintf("%x", sha256.Sum256(key))
	ffmpeg, _ := ingest.FFmpegVersion()
	heading = fmt.Appendln(nil, "streamd index", cacheVersion, ffmpeg, v.stamp)
	return filepath.Join(c.folder, name[:2], name[2:32]), heading
}

// load returns nil unless it has the video's index, whole and current.
func (c *cache) load(v *video) []byte {
	path, heading := c.place(v)
	data, _ := os.ReadFile(path)
	data, isCurrent := bytes.CutPrefix(data, heading)
	if !isCurrent || len(data) < sha256.Size || sha256.Sum256(data[sha256.Size:]) != [sha256.Size]byte(data) {
		return nil
	}
	return bytes.Clone(data[sha256.Size:])
}

func (c *cache) store(v *video) {
	path, heading := c.place(v)
	sum := sha256.Sum256(v.index)
	data := slices.Concat(heading, sum[:], v.index) // a reader that meets half of it takes it for none
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)); err != nil {
		c.warning.Do(func() {
			const message = "indexes cannot be cached, so the next start reads the videos again; set cache"
			c.log.Warn(message, "cause", secret.HidePath(err))
		})
	}
}
