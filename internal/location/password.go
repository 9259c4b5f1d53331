package location

import (
	"errors"
	"fmt"
	"strings"

	"github.com/streamd-io/streamd/internal/textfile"
)

const maxPasswordBytes = 1024

// ReadPassword returns the one line of a file. Its errors leave out the path, which may be a password in the wrong key.
func ReadPassword(path string) (string, error) {
	return passwordIn(textfile.Read(path, maxPasswordBytes))
}

// ReadPasswordArgument is ReadPassword for a path on the command line, which may be a pipe.
func ReadPasswordArgument(path string) (string, error) {
	return passwordIn(textfile.ReadArgument(path, maxPasswordBytes))
}

func passwordIn(text []byte, err error) (string, error) {
	if errors.Is(err, textfile.ErrTooLong) {
		return "", fmt.Errorf("the password file is over the limit of %d bytes", maxPasswordBytes)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the password file: %w", err)
	}
	password := strings.TrimRight(string(text), "\n")
	if password == "" || strings.ContainsAny(password, "\n\x00") {
		return "", errors.New("the password file must have one line, with the password alone")
	}
	return password, nil
}
