package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Glob lists the files that match any of the patterns, sorted by name, each with its folder's name as its class.
// Relative patterns are relative to folder. If classes are given, they fix the labels.
func Glob(folder string, patterns, classes []string) (*Catalog, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	if len(patterns) == 0 {
		return nil, errors.New("no pattern is given; write one such as videos/**/*.mp4")
	}
	var r report
	s := search{folder: folder, listings: map[string][]fs.DirEntry{}, taken: map[string]bool{}}
	for _, pattern := range patterns {
		if err := s.find(pattern); err != nil {
			r.addf(0, "the pattern %s %w", quote(pattern), err)
		}
	}
	slices.SortFunc(s.entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return label(s.entries, classes, &r)
}

// search gathers the files of several patterns.
type search struct {
	folder   string
	listings map[string][]fs.DirEntry // by real path
	taken    map[string]bool          // by the real path of the file's folder and its own name
	entries  []Entry

	matchedFile, matchedFolder bool // by the current pattern
}

// step is a folder in which the last parts of a pattern remain to be matched.
type step struct {
	name, real string
	parts      []string
}

func (s *search) find(pattern string) error {
	readings, err := expandBraces(pattern)
	if err != nil {
		return err
	}
	s.matchedFile, s.matchedFolder = false, false
	for _, reading := range readings {
		if err := s.walk(s.firstStep(reading)); err != nil {
			return fmt.Errorf("cannot be searched: %w", err)
		}
	}
	switch {
	case s.matchedFile:
		return nil
	case s.matchedFolder:
		return errors.New("matches only folders; add /**/*.mp4")
	case filepath.IsAbs(pattern) || strings.HasPrefix(pattern, "~/"):
		return errors.New("matches no file; check its spelling and letter case")
	}
	return fmt.Errorf("matches no file in %s; check its spelling and letter case", s.folder)
}

func (s *search) firstStep(pattern string) step {
	root := "."
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(pattern, "~/") {
		root, pattern = home, "."+pattern[1:]
	} else if filepath.IsAbs(pattern) {
		root = "/"
	}
	parts := strings.Split(filepath.Clean(strings.TrimLeft(pattern, "/")), "/")
	for len(parts) > 1 && parts[0] == ".." {
		root, parts = filepath.Join(root, ".."), parts[1:]
	}
	if parts[len(parts)-1] == "**" {
		parts = append(parts, "*")
	}
	return step{name: root, parts: parts}
}

// walk takes each step once, which ends loops of links and keeps several ** linear.
// Linked folders wait for the others, so that a file goes by its own name rather than an alias.
func (s *search) walk(first step) error {
	type visit struct {
		real  string
		parts int
	}
	visited := map[visit]bool{}
	for direct, linked := []step(nil), []step{first}; len(direct)+len(linked) > 0; {
		var at step
		var err error
		if len(direct) > 0 {
			at, direct = direct[0], direct[1:]
		} else {
			at, linked = linked[0], linked[1:]
			if at.real, err = filepath.EvalSymlinks(s.path(at.name)); err != nil {
				return err
			}
		}
		if visited[visit{at.real, len(at.parts)}] {
			continue
		}
		visited[visit{at.real, len(at.parts)}] = true

		children, err := s.children(at.real, at.parts[0])
		if err != nil {
			return err
		}
		rest := at.parts[1:]
		if at.parts[0] == "**" {
			direct, rest = append(direct, step{at.name, at.real, rest}), at.parts
		}
		for _, child := range children {
			if child.Type().IsRegular() && len(rest) > 0 {
				continue
			}
			next := step{filepath.Join(at.name, child.Name()), filepath.Join(at.real, child.Name()), rest}
			switch kind, err := follow(next.real, child.Type()); {
			case err != nil && len(rest) > 0:
				return err
			case kind.IsDir() && len(rest) == 0:
				s.matchedFolder = true
			case child.IsDir():
				direct = append(direct, next)
			case kind.IsDir():
				linked = append(linked, next)
			case kind.IsRegular() && len(rest) == 0: // opening a pipe would block
				s.take(next)
			}
			if len(s.entries) > maxEntries {
				return fmt.Errorf("more than %d files match; split the dataset", maxEntries)
			}
		}
	}
	return nil
}

func (s *search) path(name string) string { return join(s.folder, name) }

func (s *search) take(file step) {
	if s.matchedFile = true; !s.taken[file.real] {
		s.taken[file.real] = true
		path := s.path(file.name)
		s.entries = append(s.entries, Entry{Name: file.name, Path: path, Class: filepath.Base(filepath.Dir(path))})
	}
}

// children returns what matches part in a folder. An exact name wins, so "take [1]" is not also "take 1".
func (s *search) children(folder, part string) ([]fs.DirEntry, error) {
	if !strings.ContainsAny(part, "*?") {
		info, err := os.Lstat(folder + "/" + part)
		if err == nil {
			return []fs.DirEntry{fs.FileInfoToDirEntry(info)}, nil
		}
		if !strings.ContainsAny(part, `[\`) {
			return nil, unlessAbsent(err)
		}
	}
	listing, ok := s.listings[folder]
	if !ok {
		var err error
		if listing, err = os.ReadDir(folder); err != nil {
			return nil, err
		}
		s.listings[folder] = listing
	}
	return slices.DeleteFunc(slices.Clone(listing), func(e fs.DirEntry) bool { return !matches(part, e.Name()) }), nil
}

// follow returns the kind of what a link points to. A broken link counts as a file, to be reported when it is opened.
func follow(path string, kind fs.FileMode) (fs.FileMode, error) {
	if kind&fs.ModeSymlink == 0 {
		return kind, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, unlessAbsent(err)
	}
	return info.Mode(), nil
}

func unlessAbsent(err error) error {
	for _, absent := range []error{fs.ErrNotExist, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG} {
		if errors.Is(err, absent) {
			return nil
		}
	}
	return err
}
