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

// Prepare removes the rings of daemons that have died, and checks that there is room for one of each extent.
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
		needed += shm.RingBytes(s.Slots, extent.bytes())
	}
	return s.checkRoom(needed)
}

func (s *SharedMemory) checkRoom(needed int) error {
	if free, isLimited := shm.Free(s.Folder); isLimited && free < needed {
		return s.tooSmall(needed)
	}
	return nil
}

func (s *SharedMemory) tooSmall(needed int) error {
	const mebibyte = 1 << 20
	const advice = "enlarge it (Docker: --shm-size), lower shm.slots, or set shm.folder"
	free, _ := shm.Free(s.Folder)
	return fmt.Errorf("shared memory needs %d MiB in %s, which has %d MiB free; %s",
		(needed+mebibyte-1)/mebibyte, s.Folder, free/mebibyte, advice)
}

// newRing looks for room first, since an allocation that fails takes all that is free before it does.
func (s *SharedMemory) newRing(slots, slotBytes int) (*shm.Ring, error) {
	size := shm.RingBytes(slots, slotBytes)
	if err := s.checkRoom(size); err != nil {
		return nil, err
	}
	access := shm.Access{Owner: -1, Group: s.groupID, Mode: s.permissions}
	ring, err := shm.NewRing(s.Folder, access, slots, slotBytes)
	if errors.Is(err, syscall.ENOSPC) {
		return nil, s.tooSmall(size)
	}
	if cause, is := errors.AsType[*fs.PathError](err); is && cause.Op == "open" {
		return nil, fmt.Errorf("shm.folder: %w", secret.HidePath(err))
	}
	if err != nil {
		return nil, fmt.Errorf("making %d bytes of shared memory in %s: %w", size, s.Folder, err)
	}
	return ring, nil
}
