package catalog

import (
	"path/filepath"

	"github.com/streamd-io/streamd/dataset/storage"
)

// The values of ClassFrom. Without one it is the parent, unless that would join two folders.
const (
	fromTop = "top"
	none    = "none" // also in place of a column
)

// Source says where a dataset's videos and labels are.
type Source struct {
	Folder      string // that the patterns are relative to
	Files       []string
	Store       *storage.Store // for the patterns that are URLs, or lead into archives
	Manifest    Manifest       // instead of Files
	Classes     []string
	ClassesFile string // instead of Classes
	ClassFrom   string
	MultiLabel  bool
}

// List finds the videos and labels them, as if there were no other dataset. It opens none.
func (s Source) List() (*Catalog, error) {
	given, err := s.givenClasses()
	if err != nil {
		return nil, err
	}
	l := &labeller{given: given, multi: s.MultiLabel}
	if s.Manifest.File != "" {
		return s.readManifest(l)
	}
	if s.Folder, err = filepath.Abs(s.Folder); err != nil {
		return nil, err
	}
	return s.glob(l)
}

// ListClasses returns a catalog with no entries. It lists the videos only if nothing else tells the classes.
func (s Source) ListClasses() (*Catalog, error) {
	given, err := s.givenClasses()
	switch {
	case err != nil:
		return nil, err
	case given != nil && (!given.isUnnumbered || s.Manifest.File == ""):
		return &Catalog{Classes: given.names, given: given}, nil
	case given == nil && (s.ClassFrom == none || s.Manifest.Label == none && s.ClassFrom == ""):
		return &Catalog{}, nil
	}
	c, err := s.List()
	switch {
	case err == nil:
		c.Entries = nil
	case given != nil: // the manifest would only have told where its numbers start
		return &Catalog{Classes: given.names, given: given}, nil
	}
	return c, err
}

func (s Source) givenClasses() (*classes, error) {
	switch {
	case s.ClassesFile != "":
		return readClasses(s.ClassesFile)
	case len(s.Classes) > 0:
		return newClasses(s.Classes, nil), nil
	}
	return nil, nil
}
