package catalog

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/dataset/storage"
)

// partName matches what people call a part of a dataset, and hardly a class.
var partName = regexp.MustCompile(`(?i)(^|[^a-z])(train(ing|val)?|val(id|idation)?|test(ing)?|dev|eval|extra|more|` +
	`new|old|part|split|batch|shard|fold|disk|data(set)?|set)s?([^a-z]|$)`)

// parentOf returns the name of the folder that a file is in.
func parentOf(path string) string {
	if storage.IsPlain(path) {
		return filepath.Base(filepath.Dir(path))
	}
	_, parent := cutLast(storage.Folders(path))
	return parent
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

type videoInFolder struct{ name, base string }

// place returns the folders between the start of its pattern and its own.
func (v videoInFolder) place() string {
	above, _ := cutLast(foldersBelow(v.base, v.name))
	return composed(strings.Join(above, "/"))
}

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

// checkAlone reports two folders of one name, unless each has the same place in a part of the dataset that a pattern
// names. Only their names tell [train/*/*, extra/*/*] from [run/*/*, walk/*/*].
func (l *folderLabeller) checkAlone(class, name, base string, r *report) {
	here := videoInFolder{name, base}
	first, known := l.first[composed(class)]
	if !known {
		l.first[composed(class)] = here
		return
	}
	one, other := lastDifference(storage.Folders(composed(first.name)), storage.Folders(composed(name)))
	areParts := partName.MatchString(one) || partName.MatchString(other)
	if one == other || areParts && first.base != base && first.place() == here.place() {
		return
	}
	advice := "set class_from: top to take the class from the first folder that the pattern matches"
	if first.base != base {
		advice = "set class_from: top with one pattern for both, as in {run,walk}/*/*.mp4, for the folders above"
	}
	r.addf(0, "%s and %s are in different folders named %s; %s, parent to make these one class, or none for no labels",
		quote(first.name), quote(name), quote(class), advice)
	l.from = "parent" // once is enough
}

// lastDifference returns the innermost folders in which two paths differ, or nothing if they are the same.
func lastDifference(a, b []string) (one, other string) {
	for one == other && len(a)+len(b) > 0 {
		a, one = cutLast(a)
		b, other = cutLast(b)
	}
	return one, other
}

func cutLast(folders []string) (rest []string, last string) {
	if len(folders) == 0 {
		return nil, ""
	}
	return folders[:len(folders)-1], folders[len(folders)-1]
}
