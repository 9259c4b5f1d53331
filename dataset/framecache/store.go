// Package framecache keeps videos' frames in a folder, within a limit that holds for all the processes that share it.
// It is not for other programs.
//
// A file holds a chunk of one video's frames, and never changes once it has its name. Nothing is synced: all that is
// read is checked, so whatever a crash has left is at worst a miss.
package framecache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamd-io/streamd/internal/secret"
)

const (
	// pauseAfterFailure keeps a full disk from having whole videos decoded in vain.
	pauseAfterFailure = time.Minute
	triesWhileDeleted = 10
)

var errPaused = errors.New("writing has failed not long ago")

// Key stands for a video and for all else that its frames' bytes depend on.
type Key [sha256.Size]byte

// Store is one dataset's use of a folder, for any number of goroutines. It fails no caller: what it cannot keep or
// read is a miss.
type Store struct {
	folder string
	limit  int64
	log    *slog.Logger

	used, read, written atomic.Int64
	warning, fullNote   sync.Once

	mutex     sync.Mutex // is held with the ledger
	claim     claim
	stale     []string // the oldest is first
	nextSweep time.Time
	paused    time.Time // until then, nothing is written
}

// Bytes are what the folder held when this process last looked, and what the process has read and written.
type Bytes struct{ Used, Limit, Read, Written int64 }

// New returns the store for a dataset's videos. It touches nothing until Hold.
func New(folder string, limit int64, keys []Key, log *slog.Logger) *Store {
	return &Store{folder: folder, limit: limit, log: log, claim: newClaim(folder, keys)}
}

// Bytes returns the counts.
func (s *Store) Bytes() Bytes { return Bytes{s.used.Load(), s.limit, s.read.Load(), s.written.Load()} }

// Hold keeps every process from evicting the dataset's frames, until each Hold is released.
// The first also brings the folder within the limit, which may have been lowered.
func (s *Store) Hold() (release func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.claim.holders++
	if s.claim.holders == 1 {
		_ = s.withLedger(s.trim) // a folder that cannot be written may still have every frame
	}
	return func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.claim.holders--
		if s.claim.holders == 0 {
			s.claim.drop()
		}
	}
}

// change runs a function with the ledger, unless a failure has paused all writing.
func (s *Store) change(do func(*ledger) error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Now().Before(s.paused) {
		return errPaused
	}
	err := s.withLedger(do)
	for try := 1; try < triesWhileDeleted && isDeletion(err); try++ {
		err = s.withLedger(do)
	}
	s.report(err)
	return err
}

// isDeletion reports whether an error may come of the folder's being deleted, or made again, at that moment.
func isDeletion(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) }

// report takes a failure to write, with the mutex held.
func (s *Store) report(err error) {
	switch {
	case err == nil, errors.Is(err, errTaken):
	case errors.Is(err, errFull):
		s.fullNote.Do(func() { s.log.Info("the frame cache is full, so other frames are decoded each time; raise its gib") })
	case errors.Is(err, errLedgerBusy):
		s.paused = time.Now().Add(pauseAfterFailure)
	default:
		s.paused = time.Now().Add(pauseAfterFailure)
		s.warning.Do(func() {
			const message = "frames cannot be cached, so they are decoded each time; check frame_cache's folder and its disk"
			s.log.Warn(message, "cause", secret.HidePath(err))
		})
	}
}

// pathOf returns that of a chunk's file, without its suffix.
func (s *Store) pathOf(key Key, chunk int) string {
	return filepath.Join(s.folder, fmt.Sprintf("%x", key[:1]), fmt.Sprintf("%x-%d", key[:nameBytes], chunk))
}
