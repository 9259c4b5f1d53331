package textfile

import (
	"fmt"
	"os"
	"syscall"
)

// Stamps are by path. They show a change to files that are too large to read again and again.
type Stamps map[string]string

// Stamp changes when a file is written, replaced, made readable or removed.
func Stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	system := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(system.Ino, system.Size, system.Ctim) // cp -p and rsync set the other times
}

// Now returns the stamps that the same files have now.
func (s Stamps) Now() Stamps {
	now := Stamps{}
	for path := range s {
		now[path] = Stamp(path)
	}
	return now
}
