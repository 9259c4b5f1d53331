package location

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxPasswordBytes = 1024
	// Hiding shorter words would make any text unreadable.
	shortestSecret = 4
)

var (
	pastHost = regexp.MustCompile(`(://[^/?#]*)[/?#].*[^':,.]`)
	// An @ beyond the host may end a login or lie in a token, so neither side of it is safe.
	lateAt = regexp.MustCompile(`://[^/?#]*[/?#].*@.*`)
	// A URL that lacks its scheme or a slash reads as a path.
	mistypedScheme = regexp.MustCompile(`(?is)(\b(rtsps?|https?|rtmps?)(\\*:|//)).*`)
	mistypedLogin  = regexp.MustCompile(`(?s):.*@`)
	mistypedQuery  = regexp.MustCompile(`(?s)(\?|=.*&).*=.*`)
	wordBreak      = regexp.MustCompile(`[\s/?&=;]+`)
)

// HideURLs leaves of each URL in a text only its scheme and host, since paths hold tokens too.
func HideURLs(text string) string {
	return anyURL.ReplaceAllStringFunc(text, func(url string) string {
		return pastHost.ReplaceAllString(Redact(lateAt.ReplaceAllString(url, "://"+hidden)), "${1}/"+hidden)
	})
}

// HidePath hides what would be secret if a path were meant as a URL.
func HidePath(path string) string {
	path = mistypedLogin.ReplaceAllString(mistypedScheme.ReplaceAllString(path, "${1}"+hidden), ":"+hidden+"@")
	return mistypedQuery.ReplaceAllString(path, hidden)
}

// Scrubber returns a filter for what a library or a server says, which may quote any part of a request.
func (l Location) Scrubber(more ...string) func(string) string {
	secrets := slices.Clone(more)
	if u := l.URL; u != nil {
		password, _ := u.User.Password()
		query, _ := url.QueryUnescape(u.RawQuery)
		secrets = append(secrets, u.User.String(), u.User.Username(), password, u.Path, u.EscapedPath(), u.RawQuery, query)
	}
	for _, secret := range secrets {
		secrets = append(secrets, wordBreak.Split(secret, -1)...)
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			pairs = append(pairs, secret, hidden)
		}
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string { return replacer.Replace(HideURLs(text)) }
}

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
