package catalog

import (
	"regexp"
	"strings"
)

const endingPart = `(?:[\w?]|\[[^\]/]*\]|\{[^./]*\})`

var (
	// What follows the last dot of a pattern or of one of its choices; and *.mp* and *mp4.
	ending = regexp.MustCompile(`(?:\*\.` + endingPart + `+\*|\.` + endingPart + `+|` +
		`\*(?i:` + videoEndings + `))(?:$|[,}])`)
	letter = regexp.MustCompile(`\\.|\[[^\]]*\]|[A-Za-z]`)
	ranges = regexp.MustCompile(`^\[[!^]?((?:\w(?:-\w)?)+)\]$`)
)

// anyCase makes the extensions in a pattern for doublestar match in any letter case, since cameras write .MP4.
func anyCase(pattern string) string {
	return ending.ReplaceAllStringFunc(pattern, func(text string) string {
		return letter.ReplaceAllStringFunc(text, bothCases)
	})
}

// bothCases takes a letter or a set of them.
func bothCases(text string) string {
	if len(text) == 1 {
		text = "[" + text + "]"
	}
	set := ranges.FindStringSubmatch(text)
	if set == nil {
		return text
	}
	return strings.TrimSuffix(text, "]") + strings.ToLower(set[1]) + strings.ToUpper(set[1]) + "]"
}
