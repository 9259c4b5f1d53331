package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/streamd-io/streamd/dataset/storage"
)

var errUnpaired = errors.New(`has a bracket or a brace that is not paired; put \ before one that is part of a name`)

// glob lists the files that match any of the patterns, sorted by name.
func (s Source) glob(l *labeller) (*Catalog, error) {
	var r report
	found := search{folder: s.Folder, store: s.Store, taken: map[string]bool{}, classes: map[string]string{}}
	folders := newFolderLabeller(l, s.ClassFrom)
	for i, pattern := range s.Files {
		before := len(found.entries)
		if err := found.findAnywhere(context.Background(), pattern); err != nil {
			r.addf(0, "pattern %d of files %w", i+1, err) // its text may be a secret in the wrong place
		}
		entries := found.entries[before:]
		hasClass := func(e Entry) bool { _, has := found.classes[e.Path]; return has }
		byFiles := s.ClassFrom == "" && slices.ContainsFunc(entries, hasClass)
		for k := range entries {
			if byFiles {
				labelMember(l, &entries[k], found.classes[entries[k].Path], &r)
			} else {
				folders.label(&entries[k], found.base, &r)
			}
		}
	}
	slices.SortFunc(found.entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return l.finish(found.entries, &r)
}

// search gathers the files of several patterns.
type search struct {
	folder  string
	store   *storage.Store
	taken   map[string]bool // by the real path of the file's folder and its own name
	entries []Entry
	classes map[string]string // from .cls files, by the entry's path
	base    string            // the part of the last pattern before its wildcards, as the entries' names begin
}

func (s *search) find(pattern string) error {
	if err := checkSize(pattern); err != nil {
		return err
	}
	base, rest := splitPattern(s.folder, pattern)
	s.base = base
	files := newLinkedFS(join(s.folder, base))
	var linked []string
	matchedFile, matchedFolder := false, false
	err := walk(files, rest, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() {
			matchedFolder = true
			return nil
		}
		matchedFile = true
		if files.isLinked(filepath.Dir(name)) {
			linked = append(linked, name)
			return checkCount(len(linked))
		}
		return s.take(base, name, files)
	})
	// Files in linked folders come last, so that each goes by its own name rather than an alias.
	for i := 0; err == nil && i < len(linked); i++ {
		err = s.take(base, linked[i], files)
	}
	switch {
	case errors.Is(err, doublestar.ErrBadPattern):
		return errUnpaired
	case err != nil:
		return fmt.Errorf("cannot be searched: %w", err)
	case matchedFile:
		return nil
	case matchedFolder:
		return errors.New("matches only folders; add /**/*.mp4")
	case filepath.IsAbs(base):
		return errors.New("matches no file; check its spelling and letter case")
	}
	return fmt.Errorf("matches no file in %s; check its spelling and letter case", s.folder)
}

func (s *search) take(base, name string, files *linkedFS) error {
	realPath := filepath.Join(files.realPath(filepath.Dir(name)), filepath.Base(name))
	if s.taken[realPath] {
		return nil
	}
	s.taken[realPath] = true
	name = filepath.Join(base, name)
	s.entries = append(s.entries, Entry{Name: name, Path: join(s.folder, name)})
	return checkCount(len(s.entries))
}

func checkCount(files int) error {
	if files > maxEntries {
		return fmt.Errorf("more than %d files match; split the dataset", maxEntries)
	}
	return nil
}

// walk takes the endings of *.{mp4,avi} in turn, since doublestar merges their matches in quadratic time.
func walk(files fs.FS, pattern string, visit doublestar.GlobWalkFunc) error {
	start, endings := pattern, ""
	if groups := lastChoice.FindStringSubmatch(pattern); groups != nil {
		start, endings = groups[1], groups[2]
	}
	for ending := range strings.SplitSeq(endings, ",") {
		err := doublestar.GlobWalk(files, start+ending, visit, doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
		if err != nil {
			return err
		}
	}
	return nil
}
