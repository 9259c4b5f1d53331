package sink

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/streamd-io/streamd/internal/wire"
)

// Folder is the path of a folder that takes each message as a file.
type Folder string

// Path returns where a message is stored.
func (f Folder) Path(route Route, seq uint64, isJSON bool) string {
	ending := "safetensors"
	if isJSON {
		ending = "json"
	}
	return filepath.Join(string(f), route.Folder, fmt.Sprintf("%08d.%s", seq, ending))
}

// Send stores a message. Its file appears whole or not at all.
func (f Folder) Send(route Route, message wire.Message) error {
	path := f.Path(route, message.Seq, message.JSON)
	if message.Seq == 0 {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
	}
	partial := path + ".partial"
	if err := os.WriteFile(partial, message.Body.Data, 0o666); err != nil {
		_ = os.Remove(partial)
		return err
	}
	return os.Rename(partial, path)
}
