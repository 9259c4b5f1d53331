package shm

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	prefix      = "streamd-"
	headerBytes = 4096
	slotBytesAt = 16 // where a ring's header has the size of its slots
	readersByte = 1  // which a reader locks while it has open the ring's twin on a GPU
	punchHole   = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
)

// Access says who may use a file. An Owner or a Group of -1 is the maker's.
type Access struct {
	Owner, Group int
	Mode         fs.FileMode
}

// File is one that this process has made.
type File struct {
	file       *os.File
	generation atomic.Uint64
}

func create(folder, suffix string, access Access) (*File, error) {
	path := filepath.Join(folder, prefix+rand.Text()+suffix)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	err = cmp.Or(f.lock(unix.F_WRLCK, 0, 1), file.Chown(access.Owner, access.Group), file.Chmod(access.Mode))
	if err == nil {
		_, err = file.WriteString(Magic)
	}
	if err != nil {
		f.Remove()
		return nil, err
	}
	return f, nil
}

// CreateBeside makes a file for replies, which whoever may read the request's file may read.
// It first removes those of detectors that have died.
func CreateBeside(request string) (*File, error) {
	var like unix.Stat_t
	if err := unix.Stat(request, &like); err != nil {
		return nil, err
	}
	access := Access{Owner: -1, Group: int(like.Gid), Mode: fs.FileMode(like.Mode & 0o660)}
	if os.Geteuid() == 0 {
		access.Owner = int(like.Uid)
	}
	folder := filepath.Dir(request)
	_, _ = RemoveAbandoned(folder, ReplySuffix) // a folder that cannot be listed may still take a file
	return create(folder, ReplySuffix, access)
}

// IsBeside reports whether the file is still there, and in the folder of another.
func (f *File) IsBeside(other string) bool {
	return filepath.Dir(f.file.Name()) == filepath.Dir(other) && IsReadable(f.file.Name())
}

// Put replaces the file's one body, which is for Copy to read. The generation changes first, so a reader who checks it
// last never keeps a torn body.
func (f *File) Put(body []byte) (Place, error) {
	place := f.nextPlace(headerBytes)
	generation := binary.LittleEndian.AppendUint64(nil, place.Generation)
	if _, err := f.file.WriteAt(generation, place.Offset-GenerationBytes); err != nil {
		return Place{}, err
	}
	_, err := f.file.WriteAt(body, place.Offset)
	return place, err
}

func (f *File) nextPlace(offset int64) Place {
	return Place{Path: f.file.Name(), Offset: offset, Generation: f.generation.Add(1)}
}

// Remove leaves readers the bodies that they hold.
func (f *File) Remove() {
	_ = remove(f.file.Name()) // what is left counts as abandoned
	_ = f.file.Close()
}

// mapSparse gives the file a size, but no memory.
func (f *File) mapSparse(size int) ([]byte, error) {
	if err := f.file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	return unix.Mmap(int(f.file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func (f *File) allocate(offset int64, length int) error {
	return fallocate(f.file, 0, offset, int64(length))
}

func (f *File) punch(offset int64, length int) error {
	return fallocate(f.file, punchHole, offset, int64(length))
}

func fallocate(file *os.File, mode uint32, offset, length int64) error {
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(int(file.Fd()), mode, offset, length)
	}
	return err
}

func (f *File) lock(kind int16, offset int64, length int) error {
	return lock(int(f.file.Fd()), kind, offset, int64(length))
}

// lock takes or gives up a lock of one open file description, without waiting.
func lock(descriptor int, kind int16, offset, length int64) error {
	return unix.FcntlFlock(uintptr(descriptor), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: offset, Len: length})
}
