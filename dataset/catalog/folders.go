package catalog

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/dataset/storage"
)

// parentOf returns the name of the folder that a file is in.
func parentOf(path string) string {
	if storage.IsPlain(path) {
		return filepath.Base(filepath.Dir(path))
	}
	if folders := storage.Folders(path); len(folders) > 0 {
		return folders[len(folders)-1]
	}
	return ""
}

// foldersBelow returns those of a name that lie below a base. In an archive, only its own folders count.
func foldersBelow(base, name string) []string {
	folders, fixed := storage.Folders(name), storage.Folders(storage.Join(cmp.Or(base, "."), "file"))
	if base != "" && len(fixed) <= len(folders) && slices.Equal(fixed, folders[:len(fixed)]) {
		folders = folders[len(fixed):]
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return folder == "." })
}

// folderLabeller takes the videos' classes from their folders.
type folderLabeller struct {
	*labeller
	from  string
	first map[string]videoInFolder // by class
}

type videoInFolder struct{ name, folder string }

func newFolderLabeller(l *labeller, from string) *folderLabeller {
	return &folderLabeller{l, from, map[string]videoInFolder{}}
}

// label takes the folder that the entry's pattern starts from, or "" for a row of a manifest.
func (l *folderLabeller) label(e *Entry, base string, r *report) {
	e.Label = -1
	switch l.from {
	case none:
	case fromTop:
		below := foldersBelow(base, e.Name)
		if len(below) == 0 {
			r.addf(e.Line, "class_from is top, and %s is in no folder below the start of its pattern or the root; "+
				"move it into its class's folder, or start higher up", quote(e.Name))
			return
		}
		l.note(e, below[0], true)
	default:
		class := parentOf(e.Path)
		if l.from == "" && l.given == nil && class != "" {
			l.checkAlone(class, e.Name, base, r)
		}
		l.note(e, class, true)
	}
}

// checkAlone reports two folders of one name, unless each has the same place in a tree that a pattern names.
func (l *folderLabeller) checkAlone(class, name, base string, r *report) {
	below := foldersBelow(base, name)
	if len(below) == 0 {
		below = storage.Folders(name)
	}
	here := videoInFolder{name, strings.Join(below, "/")}
	first, known := l.first[composed(class)]
	if !known {
		l.first[composed(class)] = here
	} else if composed(first.folder) != composed(here.folder) {
		r.addf(0, "%s and %s are in different folders named %s; set class_from: top to take the class from the "+
			"first folder that the pattern matches, parent to make these one class, or none for no labels",
			quote(first.name), quote(name), quote(class))
		l.from = "parent" // once is enough
	}
}
