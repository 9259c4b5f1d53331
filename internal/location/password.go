package location

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxPasswordBytes = 1024

// ReadPassword returns the one line of a file.
func ReadPassword(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the password file: %w", errors.Unwrap(err)) // the path may be a password in the wrong key
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxPasswordBytes+1))
	switch password := strings.TrimRight(string(text), "\r\n"); {
	case err != nil:
		return "", fmt.Errorf("cannot read the password file: %w", err)
	case len(text) > maxPasswordBytes:
		return "", fmt.Errorf("the password file is over the limit of %d bytes", maxPasswordBytes)
	case password == "" || strings.ContainsAny(password, "\r\n\x00"):
		return "", errors.New("the password file must have one line, with the password alone")
	default:
		return password, nil
	}
}
