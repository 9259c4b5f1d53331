package config

import (
	"io/fs"
	"os/user"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/internal/strict"
)

// SharedMemory says where rings are made, and who may read them.
type SharedMemory struct {
	Folder string `key:"folder,bare" doc:"A folder in memory, which consumers see under the same path."`
	Mode   string `key:"mode" doc:"The files' permissions, in octal."`
	Group  string `key:"group" doc:"The files' group, by name or number."`
	Slots  int    `key:"slots" range:"2 1024" doc:"How many tensors of each output or batch it holds."`

	Permissions fs.FileMode
	GroupID     int // -1 leaves it alone
}

func (s *SharedMemory) read(node strict.Node) {
	if !node.Decode(s) {
		return
	}
	s.Folder = node.Resolve(s.Folder)
	mode, err := strconv.ParseUint(strings.TrimPrefix(s.Mode, "0o"), 8, 9)
	if s.Permissions = fs.FileMode(mode); err != nil || mode&0o600 != 0o600 {
		node.At("mode").Errorf(`mode must be octal permissions that let the owner read and write, such as "0640"; in JSON, quote them`)
	}
	if s.Group == "" {
		return
	}
	if group, err := user.LookupGroup(s.Group); err == nil {
		s.Group = group.Gid
	}
	if s.GroupID, err = strconv.Atoi(s.Group); err != nil || s.GroupID < 0 {
		node.At("group").Errorf("there is no group %q here; write its number", s.Group)
	}
}
