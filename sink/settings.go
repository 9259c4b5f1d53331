package sink

import (
	"io/fs"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/internal/strict"
)

// SharedMemory says where rings are made, and who may read them. Start from DefaultSharedMemory.
type SharedMemory struct {
	Folder string `key:"folder,bare" doc:"A folder in memory, which consumers see under the same path."`
	Mode   string `key:"mode" doc:"The files' permissions, in octal."`
	Group  string `key:"group" doc:"The files' group, by name or number."`
	Slots  int    `key:"slots" range:"2 1024" doc:"The most tensors of each output or batch that it holds."`

	permissions fs.FileMode
	groupID     int // -1 leaves it alone
}

// DefaultSharedMemory returns the settings of a config that has none.
func DefaultSharedMemory() SharedMemory {
	return SharedMemory{Folder: "/dev/shm", Mode: "0600", Slots: 8, permissions: 0o600, groupID: -1}
}

// GroupID returns the number of Group, or -1 without one.
func (s *SharedMemory) GroupID() int { return s.groupID }

// Read takes the keys that a config sets, and reports their mistakes to it.
func (s *SharedMemory) Read(node strict.Node) {
	if !node.Decode(s) {
		return
	}
	folder, err := filepath.Abs(node.Resolve(s.Folder)) // consumers have other working folders
	if err != nil {
		node.At("folder").Errorf("%v", err)
	}
	s.Folder = folder

	mode, err := strconv.ParseUint(strings.TrimPrefix(s.Mode, "0o"), 8, 9)
	if err != nil || mode&0o600 != 0o600 {
		const advice strict.Own = `such as "0640"; in JSON, quote them`
		node.At("mode").Errorf("mode must be octal permissions that let the owner read and write, %s", advice)
	}
	s.permissions = fs.FileMode(mode)

	if s.Group == "" {
		return
	}
	if group, err := user.LookupGroup(s.Group); err == nil {
		s.Group = group.Gid
	}
	s.groupID, err = strconv.Atoi(s.Group)
	if err != nil || s.groupID < 0 {
		node.At("group").Errorf("there is no group of this name here; write its number")
	}
}
