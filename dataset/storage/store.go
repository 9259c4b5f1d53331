// Package storage reads a dataset's files wherever they are: on disk, at a URL, in a bucket or in a tar archive.
// It is not for other programs.
package storage

// Store finds and reads the files of one dataset.
type Store struct{}
