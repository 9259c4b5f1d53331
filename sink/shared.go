package sink

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"syscall"

	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/shm"
)

// Prepare removes the rings of daemons that have died, and checks that there is room for one slot of each extent.
func (s *SharedMemory) Prepare(extents []Extent) error {
	removed, err := shm.RemoveAbandoned(s.Folder, shm.Suffix)
	if err != nil {
		return fmt.Errorf("shm.folder: %w", secret.HidePath(err))
	}
	for _, path := range removed {
		slog.Info("removed the shared memory of a daemon that has died", "path", path)
	}
	needed := 0
	for _, extent := range extents {
		needed += shm.RingBytes(1, extent.bytes())
	}
	return s.checkRoom(needed)
}

// checkRoom comes before an allocation, since one that fails takes all that is free before it does.
func (s *SharedMemory) checkRoom(needed int) error {
	if free, size := shm.Free(s.Folder); size > 0 && free < needed {
		return s.tooSmall(needed)
	}
	return nil
}

// checkSpareRoom leaves half of the folder, or of a large one a gibibyte, to those who cannot do without it.
func (s *SharedMemory) checkSpareRoom(needed int) error {
	_, size := shm.Free(s.Folder)
	return s.checkRoom(needed + min(size/2, 1<<30))
}

func (s *SharedMemory) tooSmall(needed int) error {
	const mebibyte = 1 << 20
	const advice = "enlarge it (Docker: --shm-size), or set shm.folder"
	free, _ := shm.Free(s.Folder)
	return fmt.Errorf("shared memory needs %d MiB in %s, which has %d MiB free; %s",
		(needed+mebibyte-1)/mebibyte, s.Folder, free/mebibyte, advice)
}

func (s *SharedMemory) newRing(slots, slotBytes int) (*shm.Ring, error) {
	access := shm.Access{Owner: -1, Group: s.groupID, Mode: s.permissions}
	return shm.NewRing(s.Folder, access, slots, slotBytes)
}

// explain puts a failure to get so many bytes in the user's terms.
func (s *SharedMemory) explain(err error, size int) error {
	if errors.Is(err, syscall.ENOSPC) {
		return s.tooSmall(size)
	}
	if cause, is := errors.AsType[*fs.PathError](err); is && cause.Op == "open" {
		return fmt.Errorf("shm.folder: %w", secret.HidePath(err))
	}
	if _, is := errors.AsType[syscall.Errno](err); is {
		return fmt.Errorf("making %d bytes of shared memory in %s: %w", size, s.Folder, err)
	}
	return err
}
