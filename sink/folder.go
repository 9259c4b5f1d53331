package sink

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/streamd-io/streamd/internal/wire"
)

// Folder takes each message of one export as a file. The folder of a stream, batch or dataset loses its earlier export
// just before its first new file appears.
type Folder struct {
	path  string
	limit uint64
	parts map[string]*exportPart
}

// exportPart is the folder of one stream, batch or dataset.
type exportPart struct {
	path    string
	outputs map[string]bool // the folders in it that get files; "" is the folder itself
	isBatch bool

	mutex   sync.Mutex
	lock    *os.File
	cleared bool
}

// OpenFolder keeps other exports out of the routes' folders until Close. No route gets over limit messages, unless 0.
func OpenFolder(path string, routes []Route, limit uint64) (*Folder, error) {
	f := &Folder{path: path, limit: limit, parts: map[string]*exportPart{}}
	for _, route := range routes {
		name, output, _ := strings.Cut(route.Folder, "/")
		if f.parts[name] == nil {
			f.parts[name] = &exportPart{path: filepath.Join(path, name), outputs: map[string]bool{}}
		}
		f.parts[name].outputs[output] = true
		f.parts[name].isBatch = f.parts[name].isBatch || strings.HasPrefix(route.Subject, "batches.")
	}
	if err := f.lockExisting(); err != nil {
		f.Close()
		return nil, fmt.Errorf("cannot export there: %w", err)
	}
	return f, nil
}

func (f *Folder) lockExisting() error {
	if err := os.MkdirAll(f.path, 0o777); err != nil {
		return err
	}
	for _, part := range f.parts {
		if err := part.takeLock(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Close lets other exports in.
func (f *Folder) Close() {
	for _, part := range f.parts {
		if part.lock != nil {
			_ = part.lock.Close()
		}
	}
}

func (f *Folder) partOf(route Route) *exportPart {
	name, _, _ := strings.Cut(route.Folder, "/")
	return f.parts[name]
}

// Send stores a message. Its file appears whole or not at all, and never in place of a file that is not an export's.
func (f *Folder) Send(route Route, message wire.Message) error {
	name := exportName{seq: message.Seq, isJSON: message.JSON}
	path := filepath.Join(f.path, route.Folder, name.String())
	if message.Seq > 0 {
		return writeWhole(path, message.Body.Data, func() error { return nil })
	}
	part := f.partOf(route)
	part.mutex.Lock()
	defer part.mutex.Unlock()
	if err := part.prepare(path); err != nil {
		return err
	}
	return writeWhole(path, message.Body.Data, func() error { return part.clear(f.limit, path) })
}

// Clear removes the earlier export from a route's stream, batch or dataset, if no message has done that.
func (f *Folder) Clear(route Route) error {
	part := f.partOf(route)
	part.mutex.Lock()
	defer part.mutex.Unlock()
	if part.lock == nil {
		return nil
	}
	return part.clear(f.limit, "")
}

// takeLock locks the folder itself, so that not even a kill leaves anything behind.
func (p *exportPart) takeLock() error {
	if p.lock != nil {
		return nil
	}
	folder, err := os.OpenFile(p.path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	// Any other error means a file system with no locks, which is no reason to refuse.
	if errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		_ = folder.Close()
		return fmt.Errorf("another export is writing to %s; wait for it, or choose another folder", p.path)
	}
	p.lock = folder
	return nil
}

// prepare makes room for writing an output's first file.
func (p *exportPart) prepare(first string) error {
	if err := os.MkdirAll(filepath.Dir(first), 0o777); err != nil {
		return err
	}
	if err := p.takeLock(); err != nil {
		return err
	}
	if _, isOurs := readExported(first + partialEnding); isOurs {
		return os.Remove(first + partialEnding)
	}
	return nil
}

// writeWhole calls written between writing a file and giving it its name.
func writeWhole(path string, data []byte, written func() error) error {
	partial := path + partialEnding
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return errInTheWay(partial)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = cmp.Or(err, file.Close())
	if err == nil {
		err = written()
	}
	if err == nil {
		err = renameToFree(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}

func renameToFree(from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return errInTheWay(to)
	}
	return os.Rename(from, to)
}

func errInTheWay(path string) error {
	return fmt.Errorf("the export needs the name of %s, which no export wrote; move it, or choose another folder", path)
}
