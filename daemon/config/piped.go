package config

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// keptVariable has the descriptor of a piped config's text, from the program that this one has replaced.
const keptVariable = "STREAMD_KEPT_CONFIG"

// KeepPiped lets a program that replaces this one load the config too, though its pipe is empty by now.
// The text may hold secrets, so it stays in memory, and only until forget is called.
func (c *Config) KeepPiped() (forget func(), err error) {
	if c.piped == nil {
		return func() {}, nil
	}
	descriptor, err := unix.MemfdCreate("config", 0)
	if err != nil {
		return nil, fmt.Errorf("cannot keep the piped config: %w", err)
	}
	file := os.NewFile(uintptr(descriptor), "config")
	forget = func() {
		os.Unsetenv(keptVariable)
		file.Close()
	}
	if _, err = file.Write(c.piped); err == nil {
		err = os.Setenv(keptVariable, strconv.Itoa(descriptor))
	}
	if err != nil {
		forget()
		return nil, fmt.Errorf("cannot keep the piped config: %w", err)
	}
	return forget, nil
}

// readOrTakeKept is Read, unless the text has been kept for this program.
func readOrTakeKept(path string) ([]byte, error) {
	descriptor, err := strconv.Atoi(os.Getenv(keptVariable))
	if err != nil {
		return Read(path)
	}
	os.Unsetenv(keptVariable)
	defer unix.Close(descriptor)
	return Read("/proc/self/fd/" + strconv.Itoa(descriptor))
}
