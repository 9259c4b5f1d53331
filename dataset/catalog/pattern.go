package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const maxChoices = 4096

var (
	group           = regexp.MustCompile(`[[\]{}]`)
	unclosedBracket = regexp.MustCompile(`(^|[^\\])\[([^\]]*)$`)
	lastChoice      = regexp.MustCompile(`^(.*[^\\])\{((?:[\w.,]|\[\w+\])+)\}$`)
	leadingNegation = regexp.MustCompile(`^\[[!^]`)
)

// checkSize bounds the time that a pattern takes, which multiplies with each {a,b}.
func checkSize(pattern string) error {
	if len(pattern) > maxPathBytes {
		return fmt.Errorf("is longer than %d bytes; shorten it", maxPathBytes)
	}
	choices := 1
	for _, text := range strings.Split(pattern, "{")[1:] {
		choices *= strings.Count(text, ",") + 2
		if choices > maxChoices {
			return errors.New("has too many {a,b} choices; use * or [..] for some")
		}
	}
	return nil
}

// splitPattern returns the folder to search, and the pattern for doublestar within it.
// The folder goes as far as the names exist, so "take [1]" is not also "take 1".
func splitPattern(folder, pattern string) (base, rest string) {
	base = "."
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(pattern, "~/") {
		base, pattern = home, pattern[1:]
	} else if filepath.IsAbs(pattern) {
		base = "/"
	}
	parts := strings.Split(filepath.Clean("./"+pattern), "/")
	for len(parts) > 1 && !strings.ContainsAny(parts[0], "*?") {
		next := filepath.Join(base, parts[0])
		if _, err := os.Lstat(join(folder, next)); err != nil {
			break
		}
		base, parts = next, parts[1:]
	}
	_, err := os.Lstat(join(folder, filepath.Join(base, parts[0])))
	namesOneFile := len(parts) == 1 && err == nil
	for i, part := range parts {
		parts[i] = translate(part)
	}
	if namesOneFile {
		return base, parts[0]
	}
	return base, anyCase(strings.Join(parts, "/"))
}

// translate makes one part of a pattern mean to doublestar what it means to a shell.
func translate(part string) string {
	asName := group.ReplaceAllString(part, `\$0`)
	mayBeName := asName != part && !strings.ContainsAny(part, `*?,\`)
	part = unclosedBracket.ReplaceAllString(part, `$1\[$2`)
	part = leadingNegation.ReplaceAllString(part, "[!.-.") // leaves out hidden files
	if mayBeName && doublestar.ValidatePattern(part) {
		return "{" + part + "," + asName + "}"
	}
	return part
}
