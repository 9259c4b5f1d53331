package store

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

// A daemon that must stop while the store cannot be written leaves the messages that wait in a file. The next one
// writes them ahead of its own.

const leftoversSuffix = ".waiting"

// leftover is an entry in such a file. It keeps its ID, since the store may have got it after all.
type leftover struct {
	Stream, Subject, ID string
	Header              nats.Header
	Body                []byte
	Mark                *wire.Mark
	EndsRun             bool
}

// Recover queues what earlier daemons have left in some folders. This one will use the first that has room.
func (w *Writer) Recover(folders []string) {
	w.folders = folders
	var paths []string
	for _, folder := range folders {
		files, _ := os.ReadDir(folder) // it is made only when it is needed
		for _, file := range files {
			if filepath.Ext(file.Name()) == leftoversSuffix {
				paths = append(paths, filepath.Join(folder, file.Name()))
			}
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
	for _, path := range paths {
		if err := w.recover(path); err != nil && !errors.Is(err, os.ErrNotExist) { // or another daemon has taken it
			slog.Error("results that an earlier daemon left cannot be stored", "file", path, "cause", err)
		}
	}
}

func (w *Writer) recover(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !isOwn(info) {
		return errors.New("it is not a file that only the daemon's user can have written")
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	if time.Since(info.ModTime()) > w.settings.Keep {
		return errors.New("they are older than nats.store.keep")
	}
	decoder := gob.NewDecoder(file)
	for count := 0; ; count++ {
		l := leftover{Header: nats.Header{}}
		if err := decoder.Decode(&l); errors.Is(err, io.EOF) {
			slog.Info("storing the results and events that an earlier daemon left", "messages", count)
			return nil
		} else if err != nil {
			return err
		}
		e := &entry{subject: l.Subject, header: l.Header, body: l.Body, mark: l.Mark, endsRun: l.EndsRun}
		e.id, e.isLeftover = l.ID, true
		_ = w.add(l.Stream, e, unlimited) // which counts what it drops
	}
}

// isOwn matters because the store's folder may be one that other users can write to.
func isOwn(file os.FileInfo) bool {
	const writableByOthers = 0o002
	isOurs := int(file.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
	return isOurs && file.Mode().IsRegular() && file.Mode()&writableByOthers == 0
}

// Abandon ends the writing, and leaves what waits for the next start. It does not wait for a write that is blocked.
func (w *Writer) Abandon() {
	w.abandoning.Do(func() {
		w.cancel()
		w.leave()
	})
}

// leave saves the messages that wait. If no folder has room for all, it saves those by which a durable counts the rest.
func (w *Writer) leave() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	var all []leftover
	for stream, l := range w.lanes {
		for _, e := range slices.Concat(l.queue, l.takeOverflow()) {
			all = append(all, leftover{stream, e.subject, e.id, e.header, e.body, e.mark, e.endsRun})
		}
	}
	if len(all) == 0 {
		return
	}
	saved := all
	path, err := w.save(saved)
	cause := errors.Join(w.status.Problem, err)
	if err != nil {
		saved = landmarks(all)
		path, err = w.save(saved)
	}
	if err == nil {
		slog.Warn("stopping with results and events that are not in the store; the next start stores them",
			"messages", len(saved), "file", path, "cause", w.status.Problem)
	} else {
		saved = nil
	}
	if lost := len(all) - len(saved); lost > 0 {
		w.status.Dropped += int64(lost)
		slog.Error("stopping with results and events that are lost", "messages", lost, "cause", cause)
	}
}

// landmarks returns the events, and each run's last result on each subject. A gap shows only before a later result.
func landmarks(all []leftover) (kept []leftover) {
	seen := map[[2]string]bool{}
	for _, l := range slices.Backward(all) {
		if l.Mark != nil {
			key := [2]string{l.Subject, l.Mark.Run}
			if seen[key] {
				continue
			}
			seen[key] = true
		}
		kept = append(kept, l)
	}
	slices.Reverse(kept)
	return kept
}

func (w *Writer) save(leftovers []leftover) (path string, err error) {
	err = errors.New("there is no folder to leave them in")
	for _, folder := range w.folders {
		path = filepath.Join(folder, fmt.Sprint(time.Now().UnixNano(), "-", w.id, leftoversSuffix))
		if err = writeLeftovers(path, leftovers); err == nil {
			break
		}
	}
	return path, err
}

func writeLeftovers(path string, leftovers []leftover) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "*.part")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	buffer := bufio.NewWriter(file)
	encoder := gob.NewEncoder(buffer)
	for _, l := range leftovers {
		_ = encoder.Encode(l) // the buffer keeps the error
	}
	if err := errors.Join(buffer.Flush(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
