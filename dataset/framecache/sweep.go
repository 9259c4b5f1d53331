package framecache

import (
	"cmp"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	chunkSuffix, fillingSuffix, claimSuffix = ".frames", ".filling", ".frames-claim"
	// A full cache is swept again after so many times as long as its last sweep took, and no sooner than in a second.
	sweepSpacing = 50
	// So much of a disk, or a twentieth of a small one, is left for the run's checkpoints.
	leftFree = 1 << 30
)

// Only files with such names are counted or removed.
var (
	subfolderName = regexp.MustCompile(`^[0-9a-f]{2}$`)
	fileName      = regexp.MustCompile(`^[0-9a-f]{24}(-\d+\.frames|-\d+\.filling|\.frames-claim)$`)
)

var (
	errFull     = errors.New("the cache is full")
	errDiskFull = errors.New("the disk is nearly full")
)

type storedFile struct {
	path           string
	size, modified int64
}

func (f storedFile) keyName() string { return filepath.Base(f.path)[:2*nameBytes] }

// list returns the cache's files in a folder, and in those so many levels below it.
func list(folder string, levels int) (files []storedFile) {
	entries, _ := os.ReadDir(folder) // what cannot be listed is being deleted, or is not ours
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if levels > 0 && entry.IsDir() && subfolderName.MatchString(entry.Name()) {
			files = append(files, list(path, levels-1)...)
		}
		if !entry.Type().IsRegular() || !fileName.MatchString(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, storedFile{path, info.Size(), info.ModTime().UnixNano()})
		}
	}
	return files
}

// sweep counts the files again, removes what ended processes have left, and notes which chunks are stale: those
// that no running dataset claims. It returns the others.
func (s *Store) sweep(l *ledger) (claimed []string) {
	start := time.Now()
	var chunks []storedFile
	isClaimed := map[string]bool{}
	l.used = 0
	for _, file := range list(s.folder, 1) {
		l.used += cost(file.size)
		switch suffix := filepath.Ext(file.path); {
		case suffix == chunkSuffix:
			chunks = append(chunks, file)
		case isAbandoned(file.path):
			_ = l.remove(file.path) // it stays counted
		case suffix == claimSuffix:
			names, _ := os.ReadFile(file.path)
			for name := range slices.Chunk(names, nameBytes) {
				isClaimed[hex.EncodeToString(name)] = true
			}
		}
	}
	slices.SortFunc(chunks, func(a, b storedFile) int { return cmp.Compare(a.modified, b.modified) })
	s.stale = nil
	for _, chunk := range chunks {
		if isClaimed[chunk.keyName()] {
			claimed = append(claimed, chunk.path)
		} else {
			s.stale = append(s.stale, chunk.path)
		}
	}
	s.nextSweep = time.Now().Add(max(time.Second, sweepSpacing*time.Since(start)))
	return claimed
}

// makeRoom evicts only stale chunks. An epoch asks for every video once, so to replace one that is claimed would
// cost a fill and gain no hit.
func (s *Store) makeRoom(l *ledger, bytes int64) error {
	lack := func() error {
		if l.used+bytes > s.limit {
			return errFull
		}
		return checkDisk(s.folder, bytes)
	}
	// The first is for a ledger that a loss of power has left behind the files.
	if s.nextSweep.IsZero() || lack() != nil && time.Now().After(s.nextSweep) {
		s.sweep(l)
	}
	for bytes <= s.limit && lack() != nil && len(s.stale) > 0 {
		_ = l.remove(s.stale[0]) // it may be another user's
		s.stale = s.stale[1:]
	}
	return lack()
}

func checkDisk(folder string, bytes int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(folder, &disk); err != nil {
		return os.NewSyscallError("statfs", err)
	}
	free, size := float64(disk.Bavail)*float64(disk.Bsize), float64(disk.Blocks)*float64(disk.Bsize)
	if size > 0 && free-float64(bytes) < min(leftFree, size/20) {
		return errDiskFull
	}
	return nil
}

// trim removes chunks until the rest are within the limit: the stale ones first, and then the newest.
func (s *Store) trim(l *ledger) error {
	if l.used <= s.limit {
		return nil
	}
	claimed := s.sweep(l)
	slices.Reverse(claimed)
	for _, path := range slices.Concat(s.stale, claimed) {
		if l.used > s.limit {
			_ = l.remove(path)
		}
	}
	return nil
}
