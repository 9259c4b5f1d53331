package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/streamd-io/streamd/dataset/storage"
)

const (
	wildcards = `*?[{\`
)

var errNoObject = errors.New("matches no object in the bucket; check its spelling and letter case")

// findAnywhere is find for a pattern that may also be a URL, or lead into archives.
func (s *search) findAnywhere(ctx context.Context, pattern string) error {
	if err := storage.CheckURL(pattern); storage.IsURL(pattern) && err != nil {
		return err
	}
	outer, inner, isInArchive := storage.CutArchive(locateAnywhere(s.folder, pattern))
	switch {
	case !isInArchive:
		return s.findFiles(ctx, pattern)
	case !storage.IsURL(pattern):
		outer = strings.TrimSuffix(strings.TrimSuffix(path.Clean(pattern), inner), "/")
	case storage.IsWeb(pattern):
		inner, _ = url.PathUnescape(inner) // it has been checked
	}
	archives := search{folder: s.folder, store: s.store, taken: map[string]bool{}}
	patterns, err := expand(outer)
	for i := 0; err == nil && i < len(patterns); i++ {
		if err = archives.findFiles(ctx, patterns[i]); err != nil && len(patterns) > 1 {
			err = fmt.Errorf("stands for %s, which %w", quote(patterns[i]), err)
		}
	}
	// The parts that end in .tar may be folders.
	isInFolders := inner != "" && !storage.IsURL(pattern) && s.find(pattern) == nil
	if err == nil {
		err = s.findMembers(ctx, archives.entries, inner)
	}
	isMissing := errors.Is(err, errNoObject) || errors.Is(err, fs.ErrNotExist)
	if isMissing && inner != "" && storage.IsURL(pattern) && !storage.IsWeb(pattern) {
		isInFolders = s.findFiles(ctx, pattern) == nil
	}
	if isInFolders && (isMissing || len(archives.entries) == 0) {
		return nil
	}
	return err
}

func locateAnywhere(folder, name string) string {
	if storage.IsURL(name) {
		return name
	}
	return locate(folder, name)
}

func (s *search) findFiles(ctx context.Context, pattern string) error {
	if !storage.IsURL(pattern) {
		return s.find(pattern)
	}
	s.base = storage.Public(fixedFolder(storage.Public(pattern)))
	patterns, err := expand(pattern)
	for i := 0; err == nil && i < len(patterns); i++ {
		err = s.findURLs(ctx, patterns[i])
	}
	return err
}

// fixedFolder returns a pattern up to the last slash before its wildcards.
func fixedFolder(pattern string) string {
	if at := strings.IndexAny(pattern, wildcards); at >= 0 {
		pattern = pattern[:at]
	}
	return pattern[:strings.LastIndexByte(pattern, '/')+1]
}

func (s *search) findURLs(ctx context.Context, pattern string) error {
	name, _ := storage.CutQuery(pattern)
	at := strings.IndexAny(name, wildcards)
	switch {
	case storage.IsWeb(pattern) && (strings.Contains(name, "*") || strings.HasSuffix(pattern, "/")):
		return errors.New("needs a list of files, and a web server gives none; " +
			"number them as in {000..099}, or name them in a manifest")
	case at < 0 && !storage.IsWeb(pattern) && path.Ext(name[len("s3://"):]) == "":
		return errors.New("names a folder; add /**/*.mp4")
	case at < 0, storage.IsWeb(pattern):
		return s.takeEntry(Entry{Name: storage.Public(pattern), Path: pattern})
	}
	folder, found := fixedFolder(pattern), false
	rest := pattern[len(folder):]
	matches, err := matcher(rest)
	if err != nil {
		return err
	}
	isDeep := strings.Contains(rest, "/") || strings.Contains(rest, "**")
	err = s.store.List(ctx, pattern[:at], isDeep, func(object string) (bool, error) {
		if !matches(strings.TrimPrefix(object, folder)) {
			return false, nil
		}
		found = true
		return true, s.takeEntry(Entry{Name: object, Path: object})
	})
	switch {
	case err != nil:
		return fmt.Errorf("cannot be searched: %w", err)
	case !found:
		return errNoObject
	}
	return nil
}

// matcher judges names as a search of folders does. It leaves out hidden ones, such as the ._a.mp4 of macOS.
func matcher(pattern string) (func(name string) bool, error) {
	if err := checkSize(pattern); err != nil {
		return nil, err
	}
	isHidden := func(name string) bool { return strings.Contains("/"+name, "/.") }
	takesHidden, parts := isHidden(pattern), strings.Split(pattern, "/")
	for i, part := range parts {
		parts[i] = translate(part)
	}
	pattern = anyCase(strings.Join(parts, "/"))
	if !doublestar.ValidatePattern(pattern) {
		return nil, errUnpaired
	}
	return func(name string) bool {
		return (takesHidden || !isHidden(name)) && doublestar.MatchUnvalidated(pattern, name)
	}, nil
}

func (s *search) takeEntry(e Entry) error {
	if !s.taken[e.Path] {
		s.taken[e.Path] = true
		s.entries = append(s.entries, e)
	}
	return checkCount(len(s.entries))
}
