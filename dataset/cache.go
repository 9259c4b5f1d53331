package dataset

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/streamd-io/streamd/dataset/storage"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/secret"
)

const (
	// cacheVersion rises with any change to what an index holds or to how it is made.
	cacheVersion = 4
	tableVersion = "streamd table 2"
)

// cache has a file for each video or archive, so that datasets and processes can share it with no lock.
// The file is a line that says what it was made from and by, the data's checksum, and the data.
type cache struct {
	folder  string // the user's if empty
	kind    string // tells apart the entries of one file
	version string
	log     *slog.Logger
	warning sync.Once
}

func (d *Dataset) indexCache() (*cache, error) {
	ffmpeg, _ := ingest.FFmpegVersion()
	c := &cache{folder: d.Cache, version: fmt.Sprintf("streamd index %d %s", cacheVersion, ffmpeg), log: d.log}
	c.kind = fmt.Sprintln(*cmp.Or(d.Track, new(-1)))
	if d.Picture().AsStored { // the index has the frames' orientation
		c.kind += "as stored"
	}
	_, err := c.root()
	return c, err
}

func (c *cache) root() (string, error) {
	if c.folder != "" {
		return c.folder, nil
	}
	folder, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder for the indexes: %w; set cache", err)
	}
	return filepath.Join(folder, "streamd", "indexes"), nil
}

func (c *cache) place(f *storage.File) (path string, heading []byte, err error) {
	root, err := c.root()
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(f.Key+" "+c.kind)))
	return filepath.Join(root, name[:2], name[2:32]), fmt.Appendln(nil, c.version, f.Stamp), err
}

// Load returns nil unless it has the file's entry, whole and current.
func (c *cache) Load(f *storage.File) []byte {
	path, heading, err := c.place(f)
	if err != nil {
		return nil
	}
	data, _ := os.ReadFile(path)
	data, isCurrent := bytes.CutPrefix(data, heading)
	if !isCurrent || len(data) < sha256.Size || sha256.Sum256(data[sha256.Size:]) != [sha256.Size]byte(data) {
		return nil
	}
	return bytes.Clone(data[sha256.Size:])
}

// Store warns once if it fails.
func (c *cache) Store(f *storage.File, data []byte) {
	path, heading, err := c.place(f)
	sum := sha256.Sum256(data)
	data = slices.Concat(heading, sum[:], data) // a reader that meets half of it takes it for none
	if err == nil {
		err = cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666))
	}
	if err != nil {
		c.warning.Do(func() {
			const message = "indexes cannot be cached, so the next start reads the videos again; set cache"
			c.log.Warn(message, "cause", secret.HidePath(err))
		})
	}
}
