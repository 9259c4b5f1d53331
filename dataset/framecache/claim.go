package framecache

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// nameBytes of a key are in its files' names, and in a claim.
const nameBytes = 12

// claim is a file that lists a dataset's keys. It counts while any process has it locked. The ranks of a job share one.
type claim struct {
	path    string
	names   []byte
	holders int
	file    *os.File
}

func newClaim(folder string, keys []Key) claim {
	names := make([]byte, 0, len(keys)*nameBytes)
	for _, key := range keys {
		names = append(names, key[:nameBytes]...)
	}
	sum := sha256.Sum256(names)
	return claim{path: filepath.Join(folder, fmt.Sprintf("%x%s", sum[:nameBytes], claimSuffix)), names: names}
}

// renew makes the file and locks it, unless that still holds.
func (c *claim) renew(l *ledger) error {
	if c.holders == 0 || c.file != nil && isAt(c.file, c.path) {
		return nil
	}
	c.drop()
	return l.record(func() error {
		file, err := openToWrite(c.path)
		if err != nil {
			return err
		}
		err = lock(file, unix.LOCK_SH)
		if err == nil {
			_, err = file.WriteAt(c.names, 0)
		}
		if err != nil {
			file.Close()
			return err
		}
		c.file = file
		return nil
	}, c.path)
}

// drop leaves the file for a sweep to remove.
func (c *claim) drop() {
	if c.file != nil {
		c.file.Close()
		c.file = nil
	}
}

// isAt reports whether a path still leads to an open file.
func isAt(file *os.File, path string) bool {
	opened, _ := file.Stat()
	named, _ := os.Lstat(path)
	return os.SameFile(opened, named)
}

// isAbandoned reports whether no process has a file locked.
func isAbandoned(path string) bool {
	file, err := os.OpenFile(path, os.O_RDWR, 0) // NFS locks only files that are open for writing
	if err != nil {
		file, err = os.Open(path)
	}
	if err != nil {
		return false
	}
	defer file.Close()
	return lock(file, unix.LOCK_EX) == nil
}
