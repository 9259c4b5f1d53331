package secret

import (
	"crypto/sha256"
	"crypto/subtle"
)

// Matches compares in a time that tells nothing of the secret, not even its length.
func Matches(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
