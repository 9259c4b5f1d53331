// Package catalog lists the videos of a dataset, from patterns or from a manifest. It is not for other programs.
package catalog

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	maxEntries    = 1 << 22
	maxPathBytes  = 4096
	maxURLBytes   = 8192
	maxClassBytes = 256
)

// Entry is a video, or a part of one.
type Entry struct {
	Name       string        // as users see it in samples; the same from any working directory
	Path       string        // to open; absolute
	Class      string        // "" if unlabelled
	Label      int           // -1 if unlabelled
	Start, End time.Duration // an End of 0 is the end of the video
	Row        int           // its place among the videos or the manifest's rows, from 0
	Labels     []int         // with multi_label: rising, and maybe none. Label is then -1 and Class ""
	Columns    Columns
	Line       int // in the manifest, 0 for a glob
}

// Catalog is what a dataset holds.
type Catalog struct {
	Entries []Entry
	Classes []string // by label
	// OwnClasses are the classes before it was numbered together with others.
	OwnClasses []string

	given   *classes // by the config
	used    []string // if none are given: those that entries have
	numeric bool     // whether those are numbers

	counting counting
}

// locate returns the path of a name that is absolute, under ~/ or relative to folder.
func locate(folder, name string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return filepath.Join(home, name[1:])
	}
	return join(folder, name)
}

// join keeps an absolute name. It leaves a .. to the system, since above a linked folder lies its target's parent.
func join(folder, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	if strings.Contains(name, "../") || filepath.Base(name) == ".." {
		return folder + "/" + name
	}
	return filepath.Join(folder, name)
}
