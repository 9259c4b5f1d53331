// Package catalog lists the videos of a dataset, from patterns or from a manifest.
package catalog

import (
	"errors"
	"time"
)

// Entry is a video, or a part of one.
type Entry struct {
	Name       string        // as users see it in samples; the same from any working directory
	Path       string        // to open
	Class      string        // "" if unlabelled
	Label      int           // -1 if unlabelled
	Start, End time.Duration // an End of 0 is the end of the video
	Line       int           // in the manifest, 0 for a glob
}

// Catalog is what a dataset holds.
type Catalog struct {
	Entries []Entry
	Classes []string // by label
}

// Glob lists the files that match.
func Glob(_ string, _, _ []string) (*Catalog, error) { return nil, errors.ErrUnsupported }

// Manifest lists the rows of a CSV file.
func Manifest(_ string, _ []string) (*Catalog, error) { return nil, errors.ErrUnsupported }
