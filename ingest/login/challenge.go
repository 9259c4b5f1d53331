package login

import (
	"crypto/md5" //nolint:gosec // most cameras know no other
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"regexp"
	"slices"
	"strings"
)

// challenge is one way of logging in that a server offers. Its scheme and its parameters' names are in lower case.
type challenge struct {
	scheme     string
	parameters map[string]string
}

var (
	// element is a parameter, whose value may be quoted, or else a scheme.
	element = regexp.MustCompile(`([\w-]+)(?:\s*(=)\s*(?:"((?:[^"\\]|\\.)*)"?|([^\s,;]*)))?`)
	escape  = regexp.MustCompile(`\\(.)`)
)

// parseChallenges takes any number to a header, and does not insist on commas or quotes.
func parseChallenges(headers []string) (all []challenge) {
	for _, header := range headers {
		for i, match := range element.FindAllStringSubmatch(header, -1) {
			name, isParameter := strings.ToLower(match[1]), match[2] != ""
			switch {
			case isParameter && len(all) > 0:
				all[len(all)-1].parameters[name] = escape.ReplaceAllString(match[3], "$1") + match[4]
			case !isParameter && (i == 0 || slices.Contains(schemes, name)): // other words are of an unquoted value
				all = append(all, challenge{name, map[string]string{}})
			}
		}
	}
	return all
}

var schemes = []string{"basic", "digest", "bearer", "negotiate", "ntlm"}

func (c challenge) isSet(name string) bool { return strings.EqualFold(c.parameters[name], "true") }

// algorithm returns no hash for one that we do not know.
func (c challenge) algorithm() (newHash func() hash.Hash, perSession bool) {
	name := strings.ReplaceAll(strings.ToUpper(c.parameters["algorithm"]), "-", "")
	name, perSession = strings.CutSuffix(name, "SESS")
	known := map[string]func() hash.Hash{"": md5.New, "MD5": md5.New, "SHA256": sha256.New, "SHA512256": sha512.New512_256}
	return known[name], perSession
}

// protection returns the qop to answer with, or nothing for the first form of Digest.
func (c challenge) protection() string {
	offered := strings.Fields(strings.ReplaceAll(strings.ToLower(c.parameters["qop"]), ",", " "))
	for _, known := range []string{"auth", "auth-int"} {
		if slices.Contains(offered, known) {
			return known
		}
	}
	return ""
}

// strength is 0 for a challenge that we cannot answer.
func (c challenge) strength() int {
	newHash, _ := c.algorithm()
	switch {
	case c.scheme == "basic":
		return 1
	case c.scheme == "digest" && newHash != nil:
		return newHash().Size()
	default:
		return 0
	}
}
