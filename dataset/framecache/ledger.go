package framecache

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	ledgerName = "streamd-frames.ledger"
	// ledgerPatience has an end, since a process that is suspended may have the lock.
	ledgerPatience = 10 * time.Second
	block          = 4096
)

var errLedgerBusy = errors.New("another process has the ledger")

// ledger is the file that says how many bytes the others take. Only who has its lock may make, grow or remove one.
type ledger struct{ used int64 }

// withLedger runs a function with the ledger locked, and with the claim in place. The caller has the mutex.
// It opens the file each time, because the folder may have been deleted.
func (s *Store) withLedger(do func(*ledger) error) error {
	if err := os.MkdirAll(s.folder, 0o777); err != nil {
		return err
	}
	file, err := openToWrite(filepath.Join(s.folder, ledgerName))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.awaitLock(file); err != nil {
		return err
	}
	var stored [16]byte // the number, and its complement
	_, _ = file.ReadAt(stored[:], 0)
	l := &ledger{used: int64(binary.LittleEndian.Uint64(stored[:]))}
	isValid := l.used >= 0 && uint64(l.used) == ^binary.LittleEndian.Uint64(stored[8:])
	// Until the end it is invalid, so that the next process counts again if this one dies.
	if _, err := file.WriteAt(make([]byte, len(stored)), 0); err != nil {
		return err
	}
	err = s.claim.renew(l)
	if !isValid {
		s.sweep(l)
	}
	if err == nil {
		err = do(l)
	}
	s.used.Store(l.used)
	binary.LittleEndian.PutUint64(stored[:], uint64(l.used))
	binary.LittleEndian.PutUint64(stored[8:], ^uint64(l.used))
	_, writeErr := file.WriteAt(stored[:], 0)
	return cmp.Or(err, writeErr)
}

func openToWrite(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o666)
}

// lock fails with EWOULDBLOCK rather than wait. The lock ends with the file, or with the process.
func lock(file *os.File, how int) error {
	return os.NewSyscallError("locking a file", unix.Flock(int(file.Fd()), how|unix.LOCK_NB))
}

func (s *Store) awaitLock(file *os.File) error {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		if err := lock(file, unix.LOCK_EX); !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		if time.Since(start) > ledgerPatience || start.Before(s.paused) {
			return errLedgerBusy
		}
	}
}

// cost is what a file of a size counts as: its whole blocks, and one for its share of the folders.
func cost(size int64) int64 { return (size+block-1)/block*block + block }

// record makes a change to some files, and enters what it has done to their sizes.
func (l *ledger) record(change func() error, paths ...string) error {
	total := func() (sum int64) {
		for _, path := range paths {
			if info, err := os.Lstat(path); err == nil {
				sum += cost(info.Size())
			}
		}
		return sum
	}
	before := total()
	err := change()
	l.used += total() - before
	return err
}

func (l *ledger) remove(path string) error {
	err := l.record(func() error { return os.Remove(path) }, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
