package client

import (
	"fmt"
	"slices"
	"strings"
)

const defaultPrefix = "streamd"

var kinds = []string{"frames", "batches", "detections", "events"}

// subjectParts are those of a subject or a pattern. What it lacks is empty.
type subjectParts struct {
	prefix, kind string
	name         string // of the stream, or of the batch
	output       string
}

func isWildcard(word string) bool { return word == "*" || word == ">" }

// splitSubject takes the prefix to end before the first word that names a kind.
func splitSubject(subject string) subjectParts {
	words := strings.Split(subject, ".")
	at := 1
	for ; at < len(words) && !isWildcard(words[at]); at++ {
		isPrefix := words[at] == "events" && len(words) > at+2 // only a stream's name follows that kind
		if slices.Contains(kinds, words[at]) && !isPrefix {
			break
		}
	}
	words = append(words, "", "", "")
	return subjectParts{strings.Join(words[:at], "."), words[at], words[at+1], words[at+2]}
}

// completeSubject puts the default prefix before a subject that starts with its kind.
func completeSubject(subject string) string {
	first, _, _ := strings.Cut(subject, ".")
	parts := splitSubject(subject)
	hasPrefix := parts.name != "" && !isWildcard(parts.kind)
	if !hasPrefix && (slices.Contains(kinds, first) || first == "snapshot") {
		return defaultPrefix + "." + subject
	}
	return subject
}

// checkPattern refuses one that can match no message.
func checkPattern(pattern string) error {
	parts := splitSubject(pattern)
	hasKind := slices.Contains(kinds, parts.kind) || parts.kind == "*"
	if pattern == ">" || parts.kind == ">" || hasKind && parts.name != "" {
		return nil
	}
	return fmt.Errorf("nothing is published on %s; write one of %s, a dot, and a name or >",
		pattern, strings.Join(kinds, ", "))
}

func matches(pattern, subject string) bool {
	wanted, words := strings.Split(pattern, "."), strings.Split(subject, ".")
	if last := len(wanted) - 1; wanted[last] == ">" && len(words) > last {
		wanted, words = wanted[:last], words[:last]
	}
	return slices.EqualFunc(wanted, words, func(each, word string) bool { return each == "*" || each == word })
}

func matchesAny(patterns []string, subject string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, subject) })
}
