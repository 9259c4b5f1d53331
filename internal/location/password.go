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
	text, err := textfile.Read(path, maxPasswordBytes)
	if errors.Is(err, textfile.ErrTooLong) {
		return "", fmt.Errorf("the password file is over the limit of %d bytes", maxPasswordBytes)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the password file: %w", errors.Unwrap(err))
	}
	password := strings.TrimRight(string(text), "\r\n")
	if password == "" || strings.ContainsAny(password, "\r\n\x00") {
		return "", errors.New("the password file must have one line, with the password alone")
	}
	return password, nil
}
