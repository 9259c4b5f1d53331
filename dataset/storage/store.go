// Package storage reads a dataset's files wherever they are: on disk, at a URL, in a bucket or in a tar archive.
// It is not for other programs.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// The failures that callers tell apart.
var (
	// ErrUnavailable marks a failure that says nothing about the file: an outage, or a login that is refused.
	ErrUnavailable = errors.New("the storage is unavailable")
	ErrChanged     = errors.New("the file has changed since it was indexed; start the daemon again")
)

// Cache keeps what has been found of a file, for as long as its stamp is the same.
type Cache interface {
	// Load returns nil if it has nothing.
	Load(f *File) []byte
	Store(f *File, data []byte)
}

// Options say how servers are reached.
type Options struct {
	S3            S3
	SkipTLSVerify bool
	Tables        Cache         // of archives' members
	Stall         time.Duration // how long a server may be silent
	Pause         time.Duration // before the second try. It doubles for each later one
}

// Store finds and reads the files of one dataset. It is safe for concurrent use.
type Store struct {
	Options
	servers  sync.Map // *server by trust.Server
	regions  sync.Map // by bucket, where the settings have another
	listed   sync.Map // *File by path, so that a listed object costs no other request
	archives sync.Map // *archive by path
	// headerBytes counts those of the files' headers.
	headerBytes atomic.Int64
	counters    counters
}

// File is one version of a file, or of a member of an archive.
type File struct {
	// Key says where it is, and Stamp which version. Neither holds a secret.
	Key, Stamp string

	whole        *object // the file, or its archive
	offset, size int64
	isMember     bool
	header       atomic.Pointer[[]span]
}

// object is a whole file on disk or on a server.
type object struct {
	path       string // with its secrets
	size       int64
	modified   int64
	etag       string
	isUnranged atomic.Bool // its server sends all of it each time
}

// Stat finds a file, and reads none of it. It reads an archive's table once.
func (s *Store) Stat(ctx context.Context, path string) (*File, error) {
	name, member, isMember := CutArchive(path)
	if !isMember {
		return s.stat(ctx, path)
	}
	a, err := s.archive(ctx, name)
	if IsURL(path) && member != "" && errors.Is(err, fs.ErrNotExist) { // it may be a folder with such a name
		return s.stat(ctx, path)
	}
	if err != nil {
		return nil, err
	}
	return a.member(unescape(path, member))
}

func (s *Store) stat(ctx context.Context, path string) (*File, error) {
	if listed, is := s.listed.Load(path); is {
		return listed.(*File), nil
	}
	if IsURL(path) {
		return s.statRemote(ctx, path)
	}
	return statLocal(path)
}

func statLocal(path string) (*File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	o := &object{path: path, size: info.Size(), modified: info.ModTime().UnixNano()}
	stamp := fmt.Sprintf("{%d %d %d}", o.size, o.modified, info.Sys().(*syscall.Stat_t).Ctim.Nano())
	return &File{Key: path, Stamp: stamp, whole: o, size: o.size}, nil
}

// withoutPath leaves it to the caller to name the file.
func withoutPath(err error) error {
	if cause, is := errors.AsType[*fs.PathError](err); is {
		return cause.Err
	}
	return err
}

// IsPlain reports whether the system can open the file by its Key.
func (f *File) IsPlain() bool { return !f.isMember && !IsURL(f.Key) }

// CheckUnchanged makes no request: a server's file is checked as it is read.
func (f *File) CheckUnchanged() error {
	if IsURL(f.Key) {
		return nil
	}
	now, err := statLocal(f.whole.path)
	if err == nil && (now.size != f.whole.size || now.whole.modified != f.whole.modified) {
		return ErrChanged
	}
	return err
}
