package sink

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/streamd-io/streamd/tensor"
)

// Folder is the path of a folder that takes each message as a file.
type Folder string

// Path returns where a message is stored. A topic is "stream" or "stream.output", each part a folder.
func (f Folder) Path(topic string, seq uint64) string {
	return filepath.Join(string(f), strings.ReplaceAll(topic, ".", "/"), fmt.Sprintf("%08d.safetensors", seq))
}

// Send stores a message. Its file appears whole or not at all.
func (f Folder) Send(topic string, meta tensor.Metadata, body []byte) error {
	path := f.Path(topic, meta.Seq)
	if meta.Seq == 0 {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
	}
	partial := path + ".partial"
	if err := os.WriteFile(partial, body, 0o666); err != nil {
		_ = os.Remove(partial)
		return err
	}
	return os.Rename(partial, path)
}
