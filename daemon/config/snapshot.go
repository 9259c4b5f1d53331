package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/streamd-io/streamd/internal/textfile"
)

const maxIncluded = 4096

var (
	errTooManyFiles = fmt.Errorf("a config includes at most %d files", maxIncluded)
	errTooMuchText  = fmt.Errorf("with it, the config's files are over the limit of %d MiB in all", maxFileBytes>>20)

	// What editors, package managers and careful writers leave beside a file.
	leftover = regexp.MustCompile(`(~|#|\.(te?mp|sw[a-p]|bak|old|new|orig|rej|part(ial)?|lock|dpkg-\w+|rpm\w+))$`)
)

// content is what reading a file gave.
type content struct {
	text    string
	err     error
	pattern int // the first of include that matches it
}

func (c content) equals(other content) bool {
	return c.text == other.text && fmt.Sprint(c.err) == fmt.Sprint(other.err)
}

// snapshot is what a config's files held at one moment, by their paths.
type snapshot map[string]content

func (s snapshot) equals(other snapshot) bool { return maps.EqualFunc(s, other, content.equals) }

// search reads the files that a config includes.
type search struct {
	found snapshot
	taken map[fileID]bool
	room  int // in bytes
}

type fileID struct{ device, inode uint64 }

// takeSnapshot returns the main file and those that its patterns match. Each file is there once, under its first name.
func takeSnapshot(path string, main content, patterns []pattern) snapshot {
	s := search{found: snapshot{path: main}, taken: map[fileID]bool{}, room: maxFileBytes - len(main.text)}
	if info, err := os.Stat(path); err == nil {
		s.isNew(info)
	}
	for i, p := range patterns {
		options := []doublestar.GlobOption{doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors()}
		if strings.Contains(p.glob, "**") {
			options = append(options, doublestar.WithNoFollow()) // links may form a loop
		}
		err := doublestar.GlobWalk(os.DirFS(p.folder), p.glob, func(name string, _ fs.DirEntry) error {
			return s.take(filepath.Join(p.folder, name), i, strings.HasSuffix(p.glob, "*"))
		}, options...)
		if errors.Is(err, fs.SkipAll) {
			break
		}
		if failure, is := errors.AsType[*fs.PathError](err); is {
			s.found[filepath.Join(p.folder, failure.Path)+"/"] = content{err: failure.Err, pattern: i}
		}
	}
	return s.found
}

func (s *search) isNew(info fs.FileInfo) bool {
	system := info.Sys().(*syscall.Stat_t)
	id := fileID{system.Dev, system.Ino}
	isNew := !s.taken[id]
	s.taken[id] = true
	return isNew
}

// take returns fs.SkipAll at a limit. A pattern with an open end also matches folders and leftovers, unintentionally.
func (s *search) take(path string, pattern int, openEnded bool) error {
	if _, has := s.found[path]; has || openEnded && leftover.MatchString(path) {
		return nil
	}
	if info, err := os.Stat(path); err == nil && (openEnded && info.IsDir() || !s.isNew(info)) {
		return nil
	}
	if len(s.found) > maxIncluded {
		s.found[path] = content{err: errTooManyFiles, pattern: pattern}
		return fs.SkipAll
	}
	text, err := textfile.Read(path, s.room)
	switch {
	case errors.Is(err, fs.ErrNotExist): // it has just been deleted, or is a link to one that has
		return nil
	case errors.Is(err, textfile.ErrTooLong):
		s.found[path] = content{err: errTooMuchText, pattern: pattern}
		return fs.SkipAll
	}
	s.found[path] = content{string(text), err, pattern}
	s.room -= len(text)
	return nil
}
