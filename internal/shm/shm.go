// Package shm makes, writes, reads and removes the files through which processes on one host pass bodies.
//
// A file starts with a header, whose first byte its maker keeps locked for as long as it lives. Just before each body
// lies its generation, by which a reader knows that the body is still the one that it was told of.
// The Go client uses this package, so it needs no cgo. On other systems than Linux, nothing can be made or read.
package shm

import "errors"

const (
	// Suffix ends the name of every file.
	Suffix = ".ring"
	// ReplySuffix ends that of a detector's.
	ReplySuffix = ".reply" + Suffix
	// Magic starts each file.
	Magic = "streamd ring 1\n"
	// GenerationBytes lie just before a body, and hold its generation. No body has the generation 0.
	GenerationBytes = 8
)

// ErrExpired means that a body is gone, which a consumer sees as a gap.
var ErrExpired = errors.New("the body has expired")

// Place is where a body lies.
type Place struct {
	Path       string `json:"path,omitempty"`
	Offset     int64  `json:"offset,omitempty"`
	Generation uint64 `json:"generation,omitempty"`
}
